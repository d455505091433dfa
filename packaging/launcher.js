#!/usr/bin/env node
// Runs the binary of this platform's package. To whoever started us, we should look like that binary:
// under `record`, a host takes us for its server.
"use strict";

const { spawn } = require("node:child_process");
const { closeSync } = require("node:fs");
const { constants } = require("node:os");

const IS_WINDOWS = process.platform === "win32";
const SIGNALS = IS_WINDOWS
  ? ["SIGINT", "SIGBREAK", "SIGHUP"]
  : ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2"];
/** mcp-conform's exit code for a wrong set-up. It must not look like a verdict. */
const BAD_USAGE = 2;

/** @type {(message: string) => never} */
function fail(message) {
  console.error(`error: ${message}`);
  process.exit(BAD_USAGE);
}

/** @returns {string} */
function findBinary() {
  const name = `@mcp-conform/${process.platform}-${IS_WINDOWS ? "x64" : process.arch}`;
  const { version, optionalDependencies } = require("./package.json");
  let installed;
  try {
    installed = require(`${name}/package.json`).version;
  } catch {
    const isMusl = process.platform === "linux" && !process.report.getReport().header.glibcVersionRuntime;
    if (isMusl || !(name in optionalDependencies)) {
      const platform = isMusl ? "Linux without glibc, such as Alpine" : `${process.platform} on ${process.arch}`;
      fail(`mcp-conform has no binary for ${platform}. Build it from its source, with Rust.`);
    }
    fail(
      `the package ${name}, which holds the binary, is not installed.\n` +
        "Install again without --omit=optional. If node_modules or the lock file came from another system, " +
        "delete both first.",
    );
  }
  if (installed !== version) {
    fail(`${name} is at version ${installed}, and mcp-conform at ${version}. Install both again.`);
  }
  return require.resolve(`${name}/mcp-conform${IS_WINDOWS ? ".exe" : ""}`);
}

/**
 * KILL cannot be caught, so a shell passes it on: its input ends when we do.
 * On Windows, Node itself has its children end with it.
 * @param {import("node:child_process").ChildProcess} child
 */
function killWithUs(child) {
  const script = 'read -r ended || kill -s KILL "$0"';
  const shell = spawn("/bin/sh", ["-c", script, String(child.pid)], { stdio: ["pipe", "ignore", "ignore"], detached: true });
  // Where there is no shell, mcp-conform says so itself.
  shell.on("error", () => {});
  shell.stdin.on("error", () => {});
  child.on("exit", () => shell.stdin.end("\n"));
}

const binary = findBinary();
for (const signal of SIGNALS) {
  // On Windows the console has told the child too, and `kill` would end it before it could clean up.
  process.on(signal, () => IS_WINDOWS || child.kill(signal));
}
const child = spawn(binary, process.argv.slice(2), { stdio: "inherit" });
child.on("error", (error) => fail(`cannot start ${binary}: ${error.message}`));
child.on("close", (code, signal) => {
  process.exitCode = code ?? 128 + constants.signals[signal];
  // Node would start its debugger for USR1.
  if (signal && signal !== "SIGUSR1") {
    process.removeAllListeners(signal);
    process.on("exit", () => process.kill(process.pid, signal));
  }
});
if (child.pid && !IS_WINDOWS) {
  killWithUs(child);
  // Our own copies would hide from the other end that the child has closed a stream.
  closeSync(0);
  closeSync(1);
}
