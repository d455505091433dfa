//! Opens an address in the user's browser. It is one argument of a program, and meets no shell.

use std::{
    env,
    path::Path,
    process::{Command, Stdio},
};

use url::Url;

use crate::os;

/// Starts the first command of `$BROWSER` that exists, or else the system's opener; false if none does.
pub fn open_browser(address: &Url) -> bool {
    let opener = os::browser_opener();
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

/// By convention the setting is commands between colons (semicolons on Windows), in which `%s` stands for the address.
/// Arguments may hold colons too, so the whole of it is tried first.
fn commands(setting: &str, address: &str) -> Vec<Vec<String>> {
    let split = |command: &str| match Path::new(command).is_file() {
        true => Some(vec![command.to_owned()]),
        false => os::split_command(command).filter(|words| !words.is_empty()),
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
    let separator = if cfg!(windows) { ';' } else { ':' };
    [setting].into_iter().chain(setting.split(separator)).filter_map(split).map(with_address).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_address_is_one_argument_whatever_it_holds() {
        let address = "https://a.test/$(id);x?a='b c'&d=`e`";
        assert_eq!(commands("open -a 'My Browser'", address)[0], ["open", "-a", "My Browser", address]);
        let two = if cfg!(windows) { "first;second %s --new" } else { "first:second %s --new" };
        assert_eq!(commands(two, address)[2], ["second", address, "--new"]);
        assert!(commands("", address).is_empty());
    }
}
