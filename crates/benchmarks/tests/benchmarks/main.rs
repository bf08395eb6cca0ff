mod dbbench;
mod dbbench_sql;
mod runner;
mod shop;
mod support;
mod tau;
