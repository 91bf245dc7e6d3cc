// What lets in people who have no user on the server: identity providers, and the entries of an LDAP directory.
import type { Backend } from '../../backends/contract/backend.ts';
import { HIDDEN } from '../../backends/contract/events.ts';
import { valuesOf } from '../../engine/kinds/identity-provider/values.ts';
import type { IdentityProviderEntry } from '../../schemas/kinds/identity-provider/identity-provider.ts';
import type { Draft, Translation } from '../identities.ts';

export interface MaybeInLdap {
  name: string;
  ldap?: string;
  policies?: string[];
}

async function whyNotMoved(
  { name, oidc }: IdentityProviderEntry,
  clientSecret: string | undefined,
  { identityProviders: api, capabilities }: Backend,
): Promise<string | undefined> {
  if (!api) return `${capabilities.title} has none`;
  if (clientSecret === HIDDEN) return 'the source does not give its client secret';
  return (await api.whyUnusable({ name, values: valuesOf(oidc) }))?.toVerdict([clientSecret ?? '']).message;
}

/** The providers that the destination can have. Their Secrets are added to the draft. */
async function movedProviders(
  entries: IdentityProviderEntry[],
  source: Backend,
  draft: Draft,
  { destination, losses }: Translation,
): Promise<IdentityProviderEntry[]> {
  const facts = entries.length > 0 ? await source.identityProviders?.list(true) : [];
  const moved: IdentityProviderEntry[] = [];
  for (const entry of entries) {
    const { name, credsSecret } = entry;
    const { clientSecret } = facts?.find((provider) => provider.name === name)?.values ?? {};
    const why = await whyNotMoved(entry, clientSecret, destination);
    if (why) {
      losses.add('settings', `identity provider ${name}: ${why}`);
      continue;
    }
    if (credsSecret && clientSecret) draft.secrets.set(credsSecret.name, { clientSecret });
    if (source.capabilities.name !== destination.capabilities.name)
      losses.add(
        'policies',
        `identity provider ${name}: ${destination.capabilities.title} reads claims, built-in policies and rights to old versions in its own way`,
      );
    // It leads to the source's console.
    const { redirectUri: _ofSource, ...oidc } = entry.oidc;
    draft.notes.push(
      `Add the destination's address to the redirect URIs of client ${oidc.clientId}, at ${oidc.issuer}.`,
    );
    moved.push({ ...entry, oidc });
  }
  return moved;
}

/** Those of the users or groups that are a directory's entries, if the destination has a directory. */
async function movedLdapEntries(all: MaybeInLdap[], { destination, losses }: Translation): Promise<MaybeInLdap[]> {
  const entries = all.filter(({ ldap }) => ldap);
  if (entries.length === 0 || (await destination.usesLdap?.())) return entries;
  for (const { ldap, policies = [] } of entries)
    losses.add('policies', `${ldap}: it is in LDAP, with the policies ${policies.join(', ')}`);
  return [];
}

export async function addSignIn(
  { users, groups, providers }: { users: MaybeInLdap[]; groups: MaybeInLdap[]; providers: IdentityProviderEntry[] },
  source: Backend,
  draft: Draft,
  translation: Translation,
): Promise<void> {
  const moved = {
    users: await movedLdapEntries(users, translation),
    groups: await movedLdapEntries(groups, translation),
    identityProviders: await movedProviders(providers, source, draft, translation),
  };
  for (const [list, entries] of Object.entries(moved))
    if (entries.length > 0) (draft.lists[list] ??= []).push(...entries);
}
