mod dbbench;
mod dbbench_sql;
mod harness_folder;
mod http;
mod runner;
mod shop;
mod support;
