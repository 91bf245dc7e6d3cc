import type { Backend } from '../../backends/contract/backend.ts';
import { WOULD_WRITE } from '../../backends/http/transport.ts';
import { asFailure, transient } from '../../failures/failure.ts';
import { stableJson } from '../../schemas/values/json.ts';
import { rehearsedBuckets, rehearsedSettings } from './buckets.ts';
import { rehearsedIdentities } from './identities.ts';
import { rehearsedKeyring } from './keyrings.ts';
import { notRehearsed, type Overlay } from './overlay.ts';
import { rehearsedAuditTargets, rehearsedEventTargets, rehearsedTiers } from './remotes.ts';
import { rehearsedLdap, rehearsedProviders } from './sign-in.ts';
import { keyringOn } from '../../engine/keys/keyrings.ts';

/** On Garage the worker's key may have lost its right to the ledger, and a rehearsal cannot give that back. */
async function readRecords<T>(bucket: string, reading: Promise<T>): Promise<T> {
  try {
    return await reading;
  } catch (error) {
    if (asFailure(error).details.code !== WOULD_WRITE) throw error;
    throw transient('Progressing', `no key may read the ledger in bucket ${bucket}: wait for the worker's next resync`);
  }
}

/**
 * A server that reads from `real`, and whose writes go no further than `overlay`. Every call is named here, so none is
 * passed on by accident.
 */
export function rehearsedBackend(real: Backend, overlay: Overlay): Backend {
  const { capabilities, endpoint, region, hostStyle, publicEndpoint, ca } = real;
  const { identities, groups, tiers, eventTargets, seals } = real;
  const rehearsed = identities && rehearsedIdentities(identities, groups, overlay);
  const buckets = rehearsedBuckets(real.buckets, overlay);
  return {
    capabilities,
    endpoint,
    region,
    hostStyle,
    publicEndpoint,
    ca,
    check: () => overlay.ask('check', () => real.check()),
    serverId: () => overlay.ask('id', async () => real.serverId?.()),
    versions: () => overlay.ask('versions', async () => (await real.versions?.()) ?? []),
    usesLdap: async () => (await real.usesLdap?.()) ?? false,
    rootAccessKey: () => real.rootAccessKey(),
    buckets,
    settings: rehearsedSettings(real.settings, buckets, overlay),
    keyring:
      real.keyring &&
      ((owner, parent) => {
        const ring = stableJson(['name' in owner ? owner.name : owner.bucket, parent]);
        return rehearsedKeyring(keyringOn(real, owner, parent), ring, overlay, capabilities.hasRandomBucketIds);
      }),
    // These are left out, because they write.
    keyTrial: undefined,
    findLacks: undefined,
    createKey: real.createKey && notRehearsed,
    assumeRole: real.assumeRole && ((keys) => Promise.resolve({ ...keys, sessionToken: '' })),
    identities: rehearsed?.identities,
    groups: rehearsed?.groups,
    tiers: tiers && rehearsedTiers(tiers, overlay),
    eventTargets: eventTargets && rehearsedEventTargets(eventTargets, overlay),
    auditTargets: real.auditTargets && rehearsedAuditTargets(real.auditTargets, overlay),
    identityProviders: real.identityProviders && rehearsedProviders(real.identityProviders, overlay),
    ldap: real.ldap && rehearsedLdap(real.ldap, overlay),
    pools: undefined,
    account: undefined,
    failedTransitions: undefined,
    replicationBacklog: undefined,
    bucketSizes: undefined,
    exportKeys: undefined,
    directory: undefined,
    bulkReads: undefined,
    objectsOf: notRehearsed,
    objectCount: undefined,
    countsHiddenObjects: undefined,
    hasMeasured: undefined,
    foreignKeys: undefined,
    generatedKeys: undefined,
    seals: seals && {
      ...seals,
      read: (name) => overlay.read('seal', name, () => seals.read(name)),
      write: (name, value) => overlay.write('seal', name, value),
    },
    records: {
      read: notRehearsed,
      write: notRehearsed,
      list: (bucket, prefix) =>
        overlay.ask(`records ${bucket} ${prefix}`, () => readRecords(bucket, real.records.list(bucket, prefix))),
      get: (bucket, key) =>
        overlay.read(`record of ${bucket}`, key, () => readRecords(bucket, real.records.get(bucket, key))),
      put: (bucket, key, text) => overlay.write(`record of ${bucket}`, key, text),
      remove: (bucket, key) => overlay.write(`record of ${bucket}`, key, undefined),
    },
  } satisfies Backend & Record<keyof Backend, unknown>;
}
