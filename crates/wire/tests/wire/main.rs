mod adapting;
mod chat;
mod errors;
mod streams;
mod tags;
mod translating;
