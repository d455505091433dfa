//! `mcp-conform login`.

use std::{process::ExitCode, time::Duration};

use clap::Args;
use url::Url;

use super::{
    interrupt,
    output::{self, INTERRUPTED, UNTESTABLE},
    settings::Settings,
    target::{self, TargetArgs},
};
use crate::{
    auth::{self, Callback, ClientSettings, SignIn, TokenFile, challenge::Challenge},
    config::host::OAuthClient,
    redact::{Secrets, text},
    transport::{Connector, Endpoint, GuardedFetcher, Remote},
};

const EXAMPLES: &str = "\
Examples:
  mcp-conform login --url https://example.com/mcp
  mcp-conform login --url https://example.com/mcp --client-id ID --callback-port 8976
  mcp-conform login --config .mcp.json --server search
  mcp-conform login --url https://example.com/mcp --forget

The address to open is always printed. $BROWSER names the program that opens it.
Exit codes: 0 done, 2 bad usage or a busy callback port, 3 the sign-in failed, 130 interrupted.";

const HEADING: &str = "Sign-in";
const NO_URL: &str = "login needs a server with a URL: give --url, or --config and --server. A stdio server takes its credentials from --env";
const NO_METADATA: &str = "The server publishes no OAuth metadata, so the default paths of 2025-03-26 were tried. If it takes a fixed token, pass that to the other commands with --token.";
/// What to try when the failure names one of these.
const ADVICE: [(&str, &str); 4] = [
    ("invalid_target", ABOUT_RESOURCE),
    ("AADSTS901", ABOUT_RESOURCE),
    ("invalid_scope", "--scope names the scopes to ask for."),
    ("audience", "--audience names the API, as Auth0 needs."),
];
const ABOUT_RESOURCE: &str = "The provider does not know the server by this `resource`. --resource names another, and --no-resource sends none.";

#[derive(Args, Debug)]
#[command(after_help = EXAMPLES, mut_args = hide_unused)]
pub struct LoginArgs {
    /// Remove the stored tokens of this server
    #[arg(long, help_heading = HEADING)]
    forget: bool,
    /// Only print the address to open
    #[arg(long, help_heading = HEADING)]
    no_browser: bool,
    /// The port of the redirect URI, http://127.0.0.1:PORT/callback [default: a free one]
    #[arg(long, value_name = "PORT", help_heading = HEADING)]
    callback_port: Option<u16>,
    /// The whole redirect URI, if the client is registered with another on loopback
    #[arg(long, value_name = "URL", value_parser = redirect_uri, conflicts_with = "callback_port", help_heading = HEADING)]
    redirect_uri: Option<Url>,
    /// The address of your client id metadata document, used if the authorization server takes them
    #[arg(long, value_name = "URL", value_parser = document_address, help_heading = HEADING)]
    client_metadata: Option<String>,
    /// The wait for the person at the browser
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = target::duration, help_heading = HEADING)]
    wait: Duration,
    #[command(flatten)]
    target: TargetArgs,
}

fn hide_unused(flag: clap::Arg) -> clap::Arg {
    let unused = ["demo", "token", "max-message", "call-tools", "allow-tool"];
    if flag.get_long().is_some_and(|name| unused.contains(&name)) { flag.hide(true) } else { flag }
}

fn redirect_uri(text: &str) -> Result<Url, String> {
    let is_ours =
        |url: &Url| url.scheme() == "http" && matches!(url.host_str(), Some("localhost" | "127.0.0.1"));
    Url::parse(text)
        .ok()
        .filter(is_ours)
        .ok_or_else(|| "expected http://localhost:PORT/PATH or http://127.0.0.1:PORT/PATH".to_owned())
}

fn document_address(text: &str) -> Result<String, String> {
    match Url::parse(text) {
        Ok(url) if url.scheme() == "https" && url.path() != "/" => Ok(text.to_owned()),
        _ => Err("expected an https address with a path".to_owned()),
    }
}

pub async fn execute(args: LoginArgs, settings: Settings) -> Result<ExitCode, String> {
    if !args.target.may_have_url() {
        return Err(NO_URL.to_owned());
    }
    let (targets, secrets) = args.target.resolve_signed_out(&settings)?;
    let mut remotes = targets.into_iter().filter_map(|target| match target.endpoint {
        Ok(Endpoint::Remote(remote)) => Some((remote, target.oauth)),
        _ => None,
    });
    let (remote, host) = remotes.next().ok_or(NO_URL)?;
    if remotes.next().is_some() {
        return Err("the config file has several servers with a URL; choose one with --server".to_owned());
    }
    let fetcher = GuardedFetcher::of(&remote, args.target.limits().timeout).with_history();
    let file = TokenFile::of(fetcher.target())
        .ok_or("there is nowhere to keep tokens: set XDG_STATE_HOME to a folder")?;
    if args.forget {
        let said = if file.forget()? {
            "The stored tokens were removed."
        } else {
            "No tokens are stored for this server."
        };
        return say(said, &secrets);
    }
    let client =
        ClientSettings { document: args.client_metadata.clone(), ..args.target.credentials.client(&host)? };
    let callback = match client.is_machine {
        true => None,
        false => Some(Callback::listen(args.redirect_uri(&host), args.wait).await?),
    };
    let interrupted = interrupt::token();
    let signing_in = args.sign_in(remote, &fetcher, &client, callback, &file, &secrets);
    match interrupted.run_until_cancelled(signing_in).await {
        None => Ok(INTERRUPTED.into()),
        Some(Ok(said)) => say(&said, &secrets),
        Some(Err(why)) => {
            let steps = auth::describe_steps(&fetcher.history(), &why, &secrets);
            let advice =
                ADVICE.iter().find(|(error, _)| why.contains(error)).map(|(_, advice)| format!("\n{advice}"));
            let steps =
                if steps.is_empty() { steps } else { format!("\n\nThe requests of the sign-in:\n{steps}") };
            output::print_error(&secrets.mask(&format!("{why}{}{steps}", advice.unwrap_or_default())));
            Ok(UNTESTABLE.into())
        }
    }
}

fn say(message: &str, secrets: &Secrets) -> Result<ExitCode, String> {
    let lines: Vec<String> = secrets.mask(message).lines().map(text::inert).collect();
    output::print(&(lines.join("\n") + "\n")).map(|()| ExitCode::SUCCESS)
}

impl LoginArgs {
    fn redirect_uri(&self, host: &OAuthClient) -> Url {
        // A client that was registered for a host has the host's spelling.
        let (name, port) = match (self.callback_port, host.callback_port) {
            (None, Some(port)) => ("localhost", port),
            (port, _) => ("127.0.0.1", port.unwrap_or(0)),
        };
        let usual = || format!("http://{name}:{port}/callback").parse().expect("a valid URL");
        self.redirect_uri.clone().unwrap_or_else(usual)
    }

    async fn sign_in(
        &self,
        mut remote: Box<Remote>,
        fetcher: &GuardedFetcher,
        client: &ClientSettings,
        callback: Option<Callback>,
        file: &TokenFile,
        secrets: &Secrets,
    ) -> Result<String, String> {
        remote.headers.remove("authorization");
        // Held to the end, as a server that we start may be its own authorization server.
        let connector = Connector::reach(Endpoint::Remote(remote), self.target.limits()).await;
        let connector = connector.map_err(|error| format!("{}\n{}", error.message, error.next_step))?;
        let refusal = connector.refusal().and_then(|error| error.refusal.as_ref());
        let sign_in = SignIn::discover(fetcher, client, refusal.and_then(Challenge::of), secrets).await?;
        let is_guessed = sign_in.is_guessed;
        let outcome = match callback {
            _ if is_guessed && refusal.is_none() => {
                Ok("The server asks for no credentials and publishes no OAuth metadata, so there is nothing to sign in to.".to_owned())
            }
            Some(callback) => sign_in.with_browser(file, callback, |address| self.present(address)).await,
            None => sign_in.with_client_credentials(file).await,
        };
        connector.shut_down().await;
        outcome.map_err(|why| if is_guessed { format!("{why}\n{NO_METADATA}") } else { why })
    }

    /// The address is not masked: it holds no secret, and must work as it stands.
    fn present(&self, address: &Url) {
        // The browser may still open if stdout is gone.
        let _ = output::print(&format!("Open this address to sign in:\n\n{address}\n\n"));
        let is_opened = !self.no_browser && auth::open_browser(address);
        let _ = output::print(if is_opened {
            "Waiting for the browser.\n"
        } else {
            "No browser was started. Waiting.\n"
        });
    }
}
