import { isDeepStrictEqual as equal } from 'node:util';
import type { Backend } from '../../backends/contract/backend.ts';
import { type KeyGrants, type Keyring, ALL_BUCKETS, type KeyGrant } from '../../backends/contract/keyring.ts';
import { defined } from '../../schemas/values/json.ts';
import type { KeyRecord, KeyStatus } from '../../schemas/keys/keys.ts';
import type { Action } from '../loop/action.ts';
import type { SecretContents } from '../../schemas/keys/connection-secrets.ts';
import type { DesiredKey } from './desired.ts';
import type { SeenKey } from './other-keys.ts';
import { secretData } from './secret-data.ts';
import { asFailure } from '../../failures/failure.ts';
import { commonGrants, isWithin, unchangedGrants } from '../../backends/grant-sets.ts';
import { keyringOn } from './keyrings.ts';

export type KeyAction = Action<KeyStatus>;

/** The entry in `status.managed` that says a key may exist. */
export const CONNECTION = 'connection';

type Name = Pick<KeyAction, 'id' | 'label'>;

export const keyNamed = (accessKey: string): Name => ({ id: `key/${accessKey}`, label: `key ${accessKey}` });
const grantsNamed = (accessKey: string): Name => ({ id: `grants/${accessKey}`, label: `grants of key ${accessKey}` });
const secretNamed = (name: string): Name => ({ id: `secret/${name}`, label: `Secret ${name}` });
const replacementNamed = (secret: string, accessKey: string): Name => ({
  id: `replacement/${accessKey}`,
  label: `Secret ${secret}, with a key to replace ${accessKey}`,
});

const ringOf = (backend: Backend, { owner }: DesiredKey, { parent }: { parent?: string }): Keyring =>
  keyringOn(backend, owner, parent);

function shownGrant({ bucket, prefix, access, keepVersions, lock, policy }: KeyGrant): string {
  if (policy) return `policy ${bucket}`;
  const locks = lock && ['lockObjects', lock.governanceOnly && 'as Governance', lock.until && `until ${lock.until}`];
  const rights = [access, keepVersions && 'keepVersions', locks?.filter(Boolean).join(' ')].filter(Boolean);
  return `${bucket === ALL_BUCKETS ? 'all buckets' : bucket}${prefix ? `/${prefix}` : ''}: ${rights.join(', ')}`;
}

export function shown(grants: KeyGrants): string[] {
  return grants?.map(shownGrant).sort() ?? ["its user's rights"];
}

/** What is taken away is written first, so that it does not depend on the server taking what is added. */
export function regranting(desired: DesiredKey, key: SeenKey): KeyAction[] {
  const { accessKeyId, found } = key;
  // Only a service account can have a user's rights.
  const wanted = desired.grants ?? (key.parent ? undefined : found.grants);
  const protects = found.hasOtherRights || !isWithin(found.grants, wanted);
  const hasAll = isWithin(wanted, found.grants);
  if (!protects && (desired.onlyNarrows || (hasAll && !found.isOutdated))) return [];

  const granting = (grants: KeyGrants, first?: KeyGrants): KeyAction => ({
    verb: 'update',
    ...grantsNamed(accessKeyId),
    before: [...shown(found.grants), ...(found.hasOtherRights ? ['other rights'] : [])],
    after: [...shown(grants), ...(found.isOutdated && !protects && hasAll ? ['harmless reads'] : [])],
    risk: desired.risk,
    category: !protects && (found.isOutdated ?? desired.growsByItself) ? 'expected' : undefined,
    protects,
    // The keys of one keyring can share a policy.
    ends: protects ? { keys: 'all', narrows: { from: found.grants, to: grants } } : undefined,
    compound: true,
    async run({ backend }) {
      const ring = ringOf(backend, desired, key);
      if (first) await ring.grant(accessKeyId, first);
      await ring.grant(accessKeyId, grants).catch((error: unknown) => {
        throw first ? asFailure(error).with({ leavesExposed: false }) : error;
      });
    },
  });
  // A policy has no parts that could be written first.
  if (!protects || wanted?.[0]?.policy) return [granting(wanted)];

  const common = commonGrants(found.grants, wanted);
  const alsoWidens = !desired.onlyNarrows && !isWithin(wanted, common);
  // Rights that no grant shows may be what the key works by, so they are replaced in one write.
  const action = alsoWidens ? granting(wanted, found.hasOtherRights ? undefined : common) : granting(common);
  const unchanged = unchangedGrants(found.grants, wanted);
  return [isWithin(wanted, unchanged) ? action : { ...action, otherwise: granting(unchanged) }];
}

export function switching(desired: DesiredKey, key: SeenKey, enabled: boolean): KeyAction {
  const { accessKeyId, found } = key;
  // A service account's grants are sent along, and what it is to gain must not keep it from being disabled.
  const grants = enabled ? desired.grants : commonGrants(found.grants, desired.grants);
  return {
    verb: 'update',
    ...keyNamed(accessKeyId),
    before: enabled ? 'disabled' : 'enabled',
    after: enabled ? 'enabled' : 'disabled',
    protects: !enabled,
    ends: enabled ? undefined : { keys: [accessKeyId] },
    risk: enabled ? 'the key is enabled again' : undefined,
    run: ({ backend }) => ringOf(backend, desired, key).setEnabled(accessKeyId, enabled, grants),
  };
}

/** A key that was brought is its owner's, and only loses its rights. */
export function revocation(desired: DesiredKey, key: SeenKey): KeyAction {
  const { accessKeyId, brought, dependents = [] } = key;
  const along = dependents.length > 0 ? ` and its service accounts ${dependents.join(', ')}` : '';
  return {
    verb: 'delete',
    ...(brought ? grantsNamed(accessKeyId) : keyNamed(accessKeyId)),
    revokes: brought ? `the grants of key ${accessKeyId}` : `key ${accessKeyId}${along}`,
    protects: true,
    ends: { keys: [accessKeyId] },
    run: ({ backend }) => {
      const ring = ringOf(backend, desired, key);
      return brought ? ring.release(accessKeyId, desired.brought?.accessKey) : ring.remove(accessKeyId);
    },
  };
}

export function tidying(desired: DesiredKey): KeyAction {
  return {
    verb: 'delete',
    id: 'sharedPolicy',
    label: 'the policy of its keys',
    run: async ({ backend }) => ringOf(backend, desired, {}).sharedPolicy?.remove(),
  };
}

export function secretRemoval(name: string): KeyAction {
  return {
    verb: 'delete',
    ...secretNamed(name),
    protects: true,
    category: 'inCluster',
    run: async ({ connectionSecrets }) => connectionSecrets?.remove(name).then(() => ({ connectionSecret: undefined })),
  };
}

export function secretUpdate(name: string, before: SecretContents | undefined, after: SecretContents): KeyAction[] {
  const run: KeyAction['run'] = async ({ connectionSecrets }) =>
    connectionSecrets?.write(name, after.data, after.metadata);
  const isSame = equal(before?.data, after.data) && equal(before?.metadata ?? {}, after.metadata ?? {});
  return isSame ? [] : [{ verb: 'update', ...secretNamed(name), category: 'inCluster', run }];
}

/** The Secret is written last, so the key in it always works. `kept`: the keys that go on for their overlap. */
export function issuing(desired: DesiredKey, name: string, kept: KeyRecord[]): KeyAction {
  const { parent, schedule, grants } = desired;
  const [replaced] = kept;
  return {
    verb: replaced ? 'update' : 'create',
    ...(replaced ? replacementNamed(name, replaced.accessKeyId) : secretNamed(name)),
    after: replaced ? undefined : shown(grants),
    risk: replaced ? `key ${replaced.accessKeyId} is revoked when the overlap ends` : desired.risk,
    category: 'inCluster',
    compound: true,
    checkpoint: replaced !== undefined,
    manages: [CONNECTION],
    intent: { owned: true, connectionSecret: name, issuing: defined({ parent, request: schedule?.request }) },
    async run({ backend, connectionSecrets, inputs }) {
      const ring = ringOf(backend, desired, desired);
      const keys = await ring.issue(grants, !replaced);
      inputs.secrets.push(keys.secretKey);
      if (desired.disabled) await ring.setEnabled(keys.accessKey, false, grants);
      await connectionSecrets?.write(name, secretData(desired, backend, keys), desired.secret?.metadata);
      const now = new Date().toISOString();
      const records = [
        defined({ accessKeyId: keys.accessKey, parent, issuedAt: now }),
        ...kept.map((key) => ({ replacedAt: now, ...key })),
      ];
      return {
        keys: records,
        issuing: undefined,
        ...(schedule?.request !== undefined && { rotatedFor: schedule.request }),
      };
    },
  };
}
