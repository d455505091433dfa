//! Where a mode's tokens come from: a stored sign-in, or client credentials.

use std::sync::{Arc, OnceLock};

use super::{ClientSettings, SignIn, TokenFile, challenge::Challenge, grant::Account};
use crate::{
    redact::Secrets,
    spec::wire::Headers,
    transport::{GuardedFetcher, Renew, Token, TokenSource},
};

/// `None` when there is nothing to sign in with. Every token that it will hold joins `secrets`.
pub fn token_source(
    fetcher: GuardedFetcher,
    settings: ClientSettings,
    secrets: &Secrets,
) -> Result<Option<TokenSource>, String> {
    let secrets = secrets.clone();
    if !settings.is_machine
        && let Some(file) = TokenFile::of(fetcher.target())
        && let Some(grant) = file.read()?
        && settings.id.as_ref().is_none_or(|id| *id == grant.account.client.id)
    {
        grant.mask_in(&secrets);
        return Ok(Some(TokenSource::new(
            Some(grant.token()),
            Arc::new(StoredSignIn { file, fetcher, secrets }),
        )));
    }
    let settings = ClientSettings { is_machine: true, ..settings };
    let has_credentials = settings.id.is_some() && settings.secret.is_some();
    let machine = Machine { fetcher, settings, secrets, account: OnceLock::new() };
    Ok(has_credentials.then(|| TokenSource::new(None, Arc::new(machine))))
}

struct StoredSignIn {
    file: TokenFile,
    fetcher: GuardedFetcher,
    secrets: Secrets,
}

impl Renew for StoredSignIn {
    fn renew(&self, stale: Option<&Token>, _: Option<&Headers>) -> Result<Token, String> {
        let locked = self.file.lock()?;
        let grant = self.file.read()?.ok_or("the stored sign-in has been forgotten")?;
        grant.mask_in(&self.secrets);
        let token = grant.token();
        // Another process has renewed it in the meantime.
        if Some(token.authorization()) != stale.map(Token::authorization) && !grant.is_due() {
            return Ok(token);
        }
        let grant = block_on(grant.renewed(&self.fetcher, &self.secrets))?;
        locked.write(&grant)?;
        Ok(grant.token())
    }
}

/// It starts from the first 401, as a server that we start is not there before. Nothing is stored.
struct Machine {
    fetcher: GuardedFetcher,
    settings: ClientSettings,
    secrets: Secrets,
    account: OnceLock<Account>,
}

impl Renew for Machine {
    fn renew(&self, _: Option<&Token>, refusal: Option<&Headers>) -> Result<Token, String> {
        let Self { fetcher, settings, secrets, account } = self;
        block_on(async {
            let account = match account.get() {
                Some(account) => account,
                None => {
                    let sign_in =
                        SignIn::discover(fetcher, settings, refusal.and_then(Challenge::of), secrets).await?;
                    let found = sign_in.machine_account()?;
                    account.get_or_init(|| found)
                }
            };
            Ok(account.sign_in_as_machine(fetcher, secrets).await?.token())
        })
    }
}

fn block_on<T>(work: impl Future<Output = Result<T, String>>) -> Result<T, String> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| format!("cannot start: {error}"))?;
    let outcome = runtime.block_on(work);
    // A name lookup that has timed out must not be waited for.
    runtime.shutdown_background();
    outcome
}
