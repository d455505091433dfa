use std::{env, fs, path::Path};

const CATALOGUE: [&str; 2] = ["harness/spec/requirements.tsv", "harness/spec/own-requirements.tsv"];

fn main() {
    // Cases are embedded, and Cargo would not notice a new file by itself.
    println!("cargo::rerun-if-changed=cases");

    // Windows gives the main thread 1 MiB of stack, where other systems give 8.
    if env::var_os("CARGO_CFG_WINDOWS").is_some() {
        let is_msvc = env::var("CARGO_CFG_TARGET_ENV").is_ok_and(|name| name == "msvc");
        let flag = if is_msvc { "/STACK:" } else { "-Wl,--stack," };
        println!("cargo::rustc-link-arg-bins={flag}{}", 8 << 20);
    }

    // The macro `rule!` gets an arm for each id, so that a misspelt one does not compile.
    let mut arms = String::new();
    for table in CATALOGUE {
        println!("cargo::rerun-if-changed={table}");
        for row in fs::read_to_string(table).expect("the catalogue can be read").lines().skip(1) {
            let id = row.split('\t').next().unwrap_or_default();
            arms += &format!("({id:?}) => {{ $crate::spec::RequirementId::unchecked({id:?}) }};\n");
        }
    }
    arms += r#"($id:literal) => { compile_error!(concat!($id, " is not in the catalogue")) };"#;
    let path = Path::new(&env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR")).join("rule.rs");
    fs::write(path, format!("macro_rules! rule {{\n{arms}\n}}\n")).expect("OUT_DIR can be written");
}
