//! Snaffle's failure diagnosis, rule miner and statistical gate.
