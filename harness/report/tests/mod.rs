mod baseline;
mod comparison;
mod evidence;
mod formats;
mod gate;
mod overview;
pub mod samples;
mod secrets;
mod stored;
