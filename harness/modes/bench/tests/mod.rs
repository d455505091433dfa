mod pacing;
mod scanning;
mod scenarios;
