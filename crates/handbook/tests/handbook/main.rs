//! The handbook through its public API. No test downloads a model.

mod facts;
mod locate;
mod main_loop;
mod missed;
mod pages;
mod prose;
mod stages;
mod state;
mod support;
