//! DBBench's database: MySQL's ways, and its guards.

use serde_json::json;

use crate::support::{read_task, sql, world_of};

/// Runs statements in order on one database; each output must start or end as given.
async fn check(cases: &[(&str, &str)]) {
    let mut world = world_of(read_task("?", json!([]))).await;
    for (query, expected) in cases {
        let output = world.execute(&sql(query)).await.unwrap().content;
        assert!(
            output.starts_with(expected) || output.ends_with(expected),
            "{query}\n gave {output}"
        );
    }
}

#[tokio::test]
async fn rows_print_as_python_tuples() {
    check(&[
        (
            "SELECT * FROM `Hill Farms`;",
            r#"[('Ash', '9'), ("O'Dell", '120'), ('Yew', '35 ewes')]"#,
        ),
        (
            r#"SELECT NULL, 2.0, 1e20, 'a\n"b\''"#,
            r#"[(None, 2.0, 1e+20, 'a\n"b\'')]"#,
        ),
        ("DELETE FROM `Hill Farms`", "[]"),
    ])
    .await;
}

#[tokio::test]
async fn quotes_and_numbers_follow_mysql() {
    check(&[
        (
            r#"SELECT "Sheep" FROM `Hill Farms` WHERE `farm name` = "ASH" # why"#,
            "[('Sheep',)]",
        ),
        (
            "SELECT Sheep FROM `Hill Farms` WHERE Sheep > 30",
            "[('120',), ('35 ewes',)]",
        ),
        (
            "SELECT Sheep FROM `Hill Farms` WHERE Sheep BETWEEN 9 AND 35",
            "[('9',), ('35 ewes',)]",
        ),
        (
            "SELECT Sheep FROM `Hill Farms` WHERE REPLACE(Sheep, '1', '') < 10",
            "[('9',)]",
        ),
        (
            "SELECT COUNT(*) > 20, COUNT(*) = 3, MAX(Sheep), 7 / 2 FROM `Hill Farms`",
            "[(0, 1, '9', 3.5)]",
        ),
        ("INSERT INTO `Hill Farms` VALUES (007, 1.50)", "[]"),
        (
            "UPDATE `Hill Farms` SET `Farm Name` = 2.10 WHERE Sheep = 9",
            "[]",
        ),
        (
            "SELECT * FROM `Hill Farms` WHERE Sheep < 10",
            "[('2.10', '9'), ('7', '1.50')]",
        ),
    ])
    .await;
}

#[tokio::test]
async fn mysql_functions_and_inspection_work() {
    check(&[
        ("SHOW TABLES", "[('Hill Farms',)]"),
        (
            "describe `Hill Farms`",
            "[('Farm Name', 'text', 'YES', '', None, ''), ('Sheep',",
        ),
        ("SHOW COLUMNS FROM `Hill Farms`", "[('Farm Name',"),
        (
            "SELECT CONCAT('a', 1), CONCAT('a', NULL), IF(1, 'y', 'n')",
            "[('a1', None, 'y')]",
        ),
        (
            "SELECT LEFT('héllo', 2), RIGHT('abc', 9), SUBSTRING_INDEX('a-b-c', '-', -2)",
            "[('hé', 'abc', 'b-c')]",
        ),
        (
            "SELECT YEAR('2024-03-31'), 'Abc' REGEXP '^a', CAST('12 km' AS UNSIGNED)",
            "[(2024, 1, 12)]",
        ),
        (
            "SELECT GROUP_CONCAT(Sheep SEPARATOR '|') FROM `Hill Farms`",
            "[('9|120|35 ewes',)]",
        ),
    ])
    .await;
}

#[tokio::test]
async fn errors_have_mysql_shapes() {
    check(&[
        (
            "SELECT * FROM Hill Farms",
            "1146 (42S02): Table 'Hill' doesn't exist",
        ),
        ("DESCRIBE Hill", "1146 (42S02): Table 'Hill' doesn't exist"),
        (
            "SELECT Goats FROM `Hill Farms`",
            "1054 (42S22): Unknown column 'Goats' in 'field list'",
        ),
        (
            "SELECT 1 FROM `Hill Farms` WHERE Goats = 1",
            "1054 (42S22): Unknown column 'Goats' in 'where clause'",
        ),
        (
            "INSERT INTO `Hill Farms` (Goats) VALUES (1)",
            "1054 (42S22): Unknown column 'Goats' in 'field list'",
        ),
        ("INSERT INTO `Hill Farms` VALUES (1)", "1136 (21S01)"),
        (
            "SELECT 1 / 2 FROM `Hill Farms` WHERE Farm Name = \"Ash\"",
            "near 'Name = \"Ash\"' at line 1",
        ),
        (
            "SELECT * FROM \"Hill Farms\"",
            "near '\"Hill Farms\"' at line 1",
        ),
        ("SELECT [Sheep] FROM `Hill Farms`", "1064 (42000)"),
        ("SELECT 'open", "1064 (42000)"),
        (
            "DELETE FROM `Hill Farms`; SELECT 1",
            "near 'SELECT 1' at line 1",
        ),
        (" ; ", "1065 (42000)"),
        ("SELECT COUNT(*) FROM `Hill Farms`", "[(3,)]"),
    ])
    .await;
}

#[tokio::test]
async fn sql_cannot_leave_its_database() {
    let dir = tempfile::tempdir().unwrap();
    let file = dir.path().join("outside.db").display().to_string();
    check(&[
        (&format!("ATTACH '{file}' AS other"), "1064"),
        (&format!("VACUUM INTO '{file}'"), "1064"),
        (&format!("SELECT load_extension('{file}')"), "1227"),
        ("PRAGMA max_page_count = 1000000", "1064"),
        ("SELECT * FROM pragma_database_list", "1227"),
    ])
    .await;
    assert_eq!(std::fs::read_dir(dir.path()).unwrap().count(), 0);
}

#[tokio::test]
async fn a_runaway_query_ends_and_the_database_lives_on() {
    let endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)";
    let wide = "x".repeat(20_000);
    check(&[
        (&format!("{endless} SELECT COUNT(*) FROM n"), "3024"),
        (&format!("{endless} SELECT i FROM n"), "[TRUNCATED]"),
        ("WITH RECURSIVE s(t) AS (SELECT 'x' UNION ALL SELECT CONCAT(t, t) FROM s) SELECT MAX(t) FROM s", "1153"),
        (&format!("INSERT INTO `Hill Farms` {endless} SELECT i, '{wide}' FROM n"), "1114"),
        (&format!("SELECT '{wide}{wide}'"), "1153"),
        ("SELECT COUNT(*) FROM `Hill Farms`", "[(3,)]"),
    ])
    .await;
}
