//! Opens an address in the user's browser. It is one argument of a program, and meets no shell.

use std::{
    env,
    path::Path,
    process::{Command, Stdio},
};

use url::Url;

/// Starts the first command of `$BROWSER` that exists, or else the system's opener; false if none does.
pub fn open_browser(address: &Url) -> bool {
    let has_desktop = ["DISPLAY", "WAYLAND_DISPLAY"].iter().any(|name| env::var_os(name).is_some());
    let opener = if cfg!(target_os = "macos") { Some("open") } else { has_desktop.then_some("xdg-open") };
    let setting = env::var("BROWSER").ok().filter(|setting| !setting.trim().is_empty());
    commands(setting.as_deref().or(opener).unwrap_or_default(), address.as_str()).iter().any(|words| {
        // A browser's log may show the code, and its pipes would outlive ours.
        let mut command = Command::new(&words[0]);
        command
            .args(&words[1..])
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .is_ok()
    })
}

/// By convention the setting is commands between colons, in which `%s` stands for the address.
/// Arguments may hold colons too, so the whole of it is tried first.
fn commands(setting: &str, address: &str) -> Vec<Vec<String>> {
    let split = |command: &str| match Path::new(command).is_file() {
        true => Some(vec![command.to_owned()]),
        false => shlex::split(command).filter(|words| !words.is_empty()),
    };
    let with_address = |mut words: Vec<String>| {
        if !words[1..].iter().any(|word| word.contains("%s")) {
            words.push("%s".to_owned());
        }
        for word in words[1..].iter_mut() {
            *word = word.replace("%s", address);
        }
        words
    };
    [setting].into_iter().chain(setting.split(':')).filter_map(split).map(with_address).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_address_is_one_argument_whatever_it_holds() {
        let address = "https://a.test/$(id);x?a='b c'&d=`e`";
        assert_eq!(commands("open -a 'My Browser'", address)[0], ["open", "-a", "My Browser", address]);
        assert_eq!(commands("first:second %s --new", address)[2], ["second", address, "--new"]);
        assert!(commands("", address).is_empty());
    }
}
