//! `record`, and the replay of what it saves.

mod host;
mod proxy;
mod replay;
mod transparency;
