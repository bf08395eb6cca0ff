mod compare;
mod gate;
mod miner;
mod simulation;
mod statistics;
mod support;
