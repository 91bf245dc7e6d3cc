import type { Backend } from '../../backends/backend.ts';
import { stableJson } from '../../schemas/json.ts';
import { rehearsedBuckets, rehearsedSettings } from './buckets.ts';
import { rehearsedIdentities } from './identities.ts';
import { rehearsedKeyring } from './keyrings.ts';
import { notRehearsed, type Notebook } from './notebook.ts';
import { rehearsedEventTargets, rehearsedTiers } from './remotes.ts';

/** A server that reads from `real`, and whose writes go no further than `notes`. No call is passed on unnamed. */
export function rehearsedBackend(real: Backend, notes: Notebook): Backend {
  const { capabilities, endpoint, region, publicEndpoint, ca, identities, groups, tiers, eventTargets } = real;
  return {
    ...{ capabilities, endpoint, region, publicEndpoint, ca },
    check: () => notes.ask('check', () => real.check()),
    serverId: () => notes.ask('id', () => real.serverId()),
    versions: () => notes.ask('versions', () => real.versions()),
    usesLdap: async () => (await real.usesLdap?.()) ?? false,
    rootAccessKey: () => real.rootAccessKey(),
    buckets: rehearsedBuckets(real.buckets, notes),
    settings: rehearsedSettings(real.settings, notes),
    keyring(owner, parent) {
      const ring = stableJson(['name' in owner ? owner.name : owner.bucket, parent]);
      return rehearsedKeyring(real.keyring(owner, parent), ring, notes);
    },
    ...(identities && rehearsedIdentities(identities, groups, notes)),
    tiers: tiers && rehearsedTiers(tiers, notes),
    eventTargets: eventTargets && rehearsedEventTargets(eventTargets, notes),
    bucketSizes: notRehearsed,
    exportKeys: notRehearsed,
    objectsOf: notRehearsed,
    foreignKeys: notRehearsed,
    generatedKeys: notRehearsed,
    records: {
      read: notRehearsed,
      write: notRehearsed,
      list: notRehearsed,
      get: notRehearsed,
      put: notRehearsed,
      remove: notRehearsed,
    },
  };
}
