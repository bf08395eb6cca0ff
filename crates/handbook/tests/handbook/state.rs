//! A register is one variable or key.

use crate::support::*;

/// The units that write and read `register`, as "w:name" and "r:name".
fn touches(files: &[(&str, &str)], register: &str) -> Vec<String> {
    let page = Tree::of(files).open().show(register).unwrap_or_default();
    let sites = page
        .lines()
        .filter(|line| line.starts_with("- written at") || line.starts_with("- read at"));
    sites
        .map(|line| format!("{}:{}", &line[2..3], line.rsplit(' ').next().unwrap()))
        .collect()
}

#[test]
fn typescript_follows_declared_types_and_not_options_or_strangers() {
    let link = "export interface Link { pipe?: string }\nexport function load(): Link { return { pipe: 'a' }; }\n";
    let user = "import { spawn } from 'node:child_process';\nimport { Link, load } from './link.js';\n\
        export class User { constructor(private link: Link) {}\n own() { return this.link.pipe; } }\n\
        export function loaded() { const link = load(); link.pipe = 'b'; }\n\
        export function option() { return spawn('ls', [], { pipe: 'x' }); }\n\
        export function stranger(thing) { thing.pipe = 1; }\n\
        export function shadowed(link: Link, all) { all.map((link) => link.pipe); }\n";
    assert_eq!(
        touches(&[("link.ts", link), ("user.ts", user)], "Link.pipe"),
        ["w:Link", "w:load", "w:loaded", "r:User.own"]
    );
}

#[test]
fn python_tells_its_own_class_from_a_librarys_of_the_same_name() {
    let own = "class Session:\n    timeout: int\nclass Long(Session):\n    def extend(self):\n        self.timeout += 1\n";
    let user = "from net.own import Session\nimport requests\ndef build():\n    return Session(timeout=3)\n\
        def read(session: 'Session | None'):\n    return session.timeout\n\
        def option():\n    requests.get('u', timeout=3)\n    requests.Session().timeout = 1\n";
    let library = "from requests import Session\ndef foreign():\n    session = Session()\n    session.timeout = 2\n";
    let files = [
        ("net/own.py", own),
        ("net/user.py", user),
        ("net/zlibrary.py", library),
    ];
    assert_eq!(
        touches(&files, "Session.timeout"),
        ["w:Session", "w:Long.extend", "w:build", "r:read"]
    );
}

#[test]
fn rust_and_go_follow_fields_through_wrappers_and_literals() {
    let rust = "struct Pool { idle: u32 }\nstruct App { pool: Arc<Mutex<Pool>> }\nstruct Car { idle: bool }\n\
        impl App { fn rest(&self) { self.pool.lock().unwrap().idle += 1; } }\n\
        fn make() -> Pool { Pool { idle: 0 } }\nfn park(car: &mut Car) { car.idle = true; }\n\
        fn say(pool: &Pool) { println!(\"{}\", pool.idle); }\n";
    assert_eq!(
        touches(&[("a.rs", rust)], "Pool.idle"),
        ["w:Pool", "w:App.rest", "w:make", "r:say"]
    );
    let go = "package a\nimport \"net/http\"\ntype Pool struct { Timeout int }\nfunc Make() *Pool { return &Pool{Timeout: 1} }\n\
        func Read() int { pool := Make(); return pool.Timeout }\nfunc Other() { c := http.Client{Timeout: 2}; c.Timeout = 3 }\n";
    assert_eq!(
        touches(&[("a.go", go)], "Pool.Timeout"),
        ["w:Pool", "w:Make", "r:Read"]
    );
}

#[test]
fn two_types_or_globals_of_one_name_are_two_registers() {
    let text = "LIMIT = 1\nclass Box:\n    def put(self):\n        self.size = LIMIT\n    def get(self):\n        return self.size\n";
    let files = [
        ("a.py", text),
        ("b.py", text),
        ("c.py", "def local():\n    LIMIT = 2\n    return LIMIT\n"),
    ];
    assert!(
        Tree::of(&files)
            .open()
            .show("Box.size")
            .unwrap()
            .contains("- `a.py::Box.size`\n- `b.py::Box.size`")
    );
    assert_eq!(
        touches(&files, "a.py::Box.size"),
        ["w:Box.put", "r:Box.get"]
    );
    assert_eq!(touches(&files, "b.py::LIMIT"), ["w:LIMIT", "r:Box.put"]);
}

#[test]
fn a_key_belongs_to_one_dictionary_and_a_setting_to_the_type_of_its_section() {
    let code = "class AgentConfig:\n    limit: int\nclass Agent:\n    def __init__(self, config: AgentConfig):\n        self.notes = {}\n        self.config = config\n\
        \x20   def put(self):\n        self.notes['cost'] = self.config.limit\n    def get(self):\n        return self.notes.get('cost')\n\
        def other(row):\n    row['cost'] = 1\n";
    let files = [
        ("a.py", code),
        ("b.yaml", "agent:\n  limit: 3\nserver:\n  limit: 4\n"),
    ];
    assert_eq!(
        touches(&files, "Agent.notes[cost]"),
        ["w:Agent.put", "r:Agent.get"]
    );
    assert_eq!(
        touches(&files, "AgentConfig.limit"),
        ["w:AgentConfig", "w:agent.limit", "r:Agent.put"]
    );
}
