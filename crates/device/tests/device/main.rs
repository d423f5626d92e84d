//! The devices, through the `wienerdenoise` program and a private PipeWire daemon.

mod commands;
mod continuity;
mod routing;
mod session;
mod speaker;
mod tray;
