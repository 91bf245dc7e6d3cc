import type { IdentityProviderApi, LdapApi, LdapMapping, ProviderFacts } from '../../backends/contract/sign-in.ts';
import { normalName } from '../../schemas/values/distinguished-name.ts';
import type { Overlay } from './overlay.ts';
import { byName } from './remotes.ts';

/** A pretended restart counts as this much later than it was, since uptime is too coarse to tell it from a write. */
const RESTART_TAKES_MS = 2000;

/** Whether a server can load a new provider is not known to all of them without a write, so a rehearsal assumes so. */
export function rehearsedProviders(real: IdentityProviderApi, overlay: Overlay): IdentityProviderApi {
  const { showsSaved, onlyStops, sessions } = real;
  const saved = (): Map<string, ProviderFacts | undefined> => overlay.written('saved provider');
  const shown = (): Promise<Map<string, ProviderFacts>> =>
    overlay.list('provider', async () => byName(await real.list(true)));

  async function restart(): Promise<void> {
    for (const [name, provider] of saved())
      await overlay.write('provider', name, provider && { ...provider, isOffered: provider.enabled });
    await overlay.write('restart', 'at', Date.now());
  }

  async function save(name: string, edit: (before: ProviderFacts) => ProviderFacts | undefined): Promise<void> {
    const blank = { name, enabled: false, isFixed: false, isOffered: false, values: {}, others: [] };
    const before = (await shown()).get(name) ?? blank;
    const after = edit({ ...before, isDeleted: false });
    saved().set(name, after);
    if (showsSaved) await overlay.write('provider', name, after ?? { ...before, enabled: false, isDeleted: true });
    if (overlay.assumesRestarts) await restart();
  }

  return {
    showsSaved,
    onlyStops,
    sessions,
    list: async () => [...(await shown()).values()],
    whyUnusable: async (provider) => (saved().has(provider.name) ? undefined : real.whyUnusable(provider)),
    write: ({ name, values }) =>
      save(name, (before) => ({ ...before, enabled: true, values: { ...before.values, ...values } })),
    disable: (name) => save(name, (before) => ({ ...before, enabled: false })),
    remove: (name) => save(name, () => undefined),
    async uptime() {
      const [uptime, restartedAt] = [await real.uptime(), overlay.written<number>('restart').get('at')];
      if (restartedAt === undefined) return uptime;
      const sinceMs = Date.now() - restartedAt - RESTART_TAKES_MS;
      return { ...uptime, longestMs: sinceMs, shortestMs: sinceMs };
    },
    restart,
    expectRestart: restart,
  };
}

export function rehearsedLdap(real: LdapApi, overlay: Overlay): LdapApi {
  const keyOf = ({ type, dn }: Omit<LdapMapping, 'policies'>): string => `${type} ${normalName(dn)}`;
  return {
    async list() {
      const written = overlay.written<LdapMapping>('LDAP entry');
      const untouched = (await overlay.ask('LDAP entries', () => real.list(true))).filter(
        (mapping) => !written.has(keyOf(mapping)),
      );
      return [...untouched, ...[...written.values()].filter((mapping) => mapping !== undefined)];
    },
    setPolicies: (entry, policies) =>
      overlay.write('LDAP entry', keyOf(entry), policies.length > 0 ? { ...entry, policies } : undefined),
  };
}
