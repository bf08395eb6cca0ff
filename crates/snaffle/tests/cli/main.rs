mod check;
mod run;
mod support;
