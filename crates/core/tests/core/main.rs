mod manifest;
mod mechanisms;
mod runbook;
mod savers;
mod session;
mod support;
mod tau;
