mod compare;
mod gate;
mod miner;
mod statistics;
mod support;
