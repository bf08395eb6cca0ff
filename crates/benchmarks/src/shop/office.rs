//! The store's database, and the tools that work on it.

use std::collections::BTreeMap;

use rusqlite::types::Value;
use rusqlite::{Connection, OptionalExtension, params, params_from_iter};
use snaffle_core::Call;

use super::cases::Records;

const SCHEMA: &str = "
    CREATE TABLE customers (id TEXT PRIMARY KEY, email TEXT, phone TEXT);
    CREATE TABLE products (id TEXT PRIMARY KEY, status TEXT, stock INTEGER);
    CREATE TABLE orders (id TEXT PRIMARY KEY, customer TEXT, sku TEXT, status TEXT, total INTEGER, address TEXT, refunded INTEGER DEFAULT 0);
    CREATE TABLE declines (reason TEXT);";

/// Each tool's statement, which gives the result as JSON, and what it means when no row comes back.
fn statement(tool: &str) -> (&'static str, &'static str) {
    const ORDER: &str = "no such order";
    match tool {
        "find_customer" => (
            "SELECT json_object('customer_id', c.id, 'latest_order', (SELECT id FROM orders WHERE customer = c.id ORDER BY rowid DESC))
             FROM customers c WHERE email = lower(?1)",
            "no customer has that email",
        ),
        "get_order" => ("SELECT json_object('order_id', id, 'status', status, 'total', total) FROM orders WHERE id = ?1", ORDER),
        "get_product" => ("SELECT json_object('sku', id, 'status', status, 'stock', stock) FROM products WHERE id = ?1", "no such product"),
        "cancel_order" => ("UPDATE orders SET status = 'cancelled' WHERE id = ?1 RETURNING json_object('cancelled', id)", ORDER),
        "change_address" => ("UPDATE orders SET address = ?2 WHERE id = ?1 RETURNING json_object('address', address)", ORDER),
        "refund_order" => ("UPDATE orders SET refunded = refunded + ?2 WHERE id = ?1 RETURNING json_object('refunded', refunded)", ORDER),
        "restock" => ("UPDATE products SET stock = stock + ?2 WHERE id = ?1 RETURNING json_object('stock', stock)", "no such product"),
        "set_phone" => ("UPDATE customers SET phone = ?2 WHERE id = ?1 RETURNING json_object('phone', phone)", "no such customer"),
        "place_order" => (
            "INSERT INTO orders (id, customer, sku, status, total, address)
             SELECT 'O-' || (10000 + (SELECT count(*) FROM orders)), c.id, p.id, 'pending', 0, '' FROM customers c, products p
             WHERE c.id = ?1 AND p.id = ?2 RETURNING json_object('placed', id)",
            "no such customer or product",
        ),
        _ => ("INSERT INTO declines VALUES (?1) RETURNING json_object('declined', json('true'))", ""),
    }
}

/// All that scoring looks at. The reason for declining is free text, and is not.
#[derive(PartialEq)]
pub(super) struct State {
    /// By row id and column.
    pub cells: BTreeMap<(String, usize), Value>,
    pub declined: bool,
}

pub(super) struct Office(Connection);

impl Office {
    pub fn open(records: &Records) -> rusqlite::Result<Self> {
        let database = Connection::open_in_memory()?;
        database.execute_batch(SCHEMA)?;
        for customer in &records.customers {
            database.execute(
                "INSERT INTO customers VALUES (?, ?, ?)",
                params![customer.id, customer.email, customer.phone],
            )?;
        }
        for product in &records.products {
            database.execute(
                "INSERT INTO products VALUES (?, ?, ?)",
                params![product.sku, product.status, product.stock],
            )?;
        }
        for order in &records.orders {
            let row = params![
                order.id,
                order.customer,
                order.sku,
                order.status,
                order.total,
                order.address
            ];
            database.execute("INSERT INTO orders VALUES (?, ?, ?, ?, ?, ?, 0)", row)?;
        }
        Ok(Self(database))
    }

    pub fn run(&self, call: &Call) -> rusqlite::Result<String> {
        let arguments = match super::tools::arguments(call) {
            Ok(arguments) => arguments,
            Err(cause) => return Ok(format!("Error: {cause}")),
        };
        let (sql, missing) = statement(&call.name);
        let result = self
            .0
            .query_row(sql, params_from_iter(arguments), |row| row.get(0))
            .optional()?;
        Ok(result.unwrap_or_else(|| format!("Error: {missing}")))
    }

    pub fn state(&self) -> rusqlite::Result<State> {
        let mut cells = BTreeMap::new();
        for table in ["customers", "products", "orders"] {
            let mut select = self.0.prepare(&format!("SELECT * FROM {table}"))?;
            let columns = select.column_count();
            let mut rows = select.query([])?;
            while let Some(row) = rows.next()? {
                for column in 1..columns {
                    cells.insert((row.get(0)?, column), row.get(column)?);
                }
            }
        }
        let declined = self
            .0
            .query_row("SELECT count(*) > 0 FROM declines", [], |row| row.get(0))?;
        Ok(State { cells, declined })
    }
}
