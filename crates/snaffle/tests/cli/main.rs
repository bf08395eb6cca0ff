mod check;
mod formats;
mod hooks;
mod logs;
mod run;
mod starting;
mod suites;
mod support;
