import { demand } from '../../../../backends/contract/capabilities.ts';
import type { Replica } from '../../../../backends/contract/replication.ts';
import { together, transient } from '../../../../failures/failure.ts';
import type { BucketEntry } from '../../../../schemas/kinds/bucket/bucket.ts';
import { defined } from '../../../../schemas/values/json.ts';
import { idOf, priorityOf, type ReplicationRule } from '../../../../schemas/kinds/bucket/replication.ts';
import { notOnServer } from '../../../loop/refusals.ts';
import type { Context } from '../../../loop/context.ts';
import type { Survey } from '../../../store/survey.ts';
import { sentenceOf, unlessEmpty } from '../../../../schemas/values/lists.ts';
import type { BucketSetting, SettingState, DesiredValue } from './setting.ts';

interface Declared {
  replicas: Replica[];
  /** Changes whenever the destinations must be sent and tried again. */
  digest: string;
}

const placeOf = ({ destination }: Replica): string => `${destination.endpoint}/${destination.bucket}`;
const isOn = ({ status }: Replica): boolean => status === 'Enabled';

function replicaOf(rule: ReplicationRule, index: number, rules: ReplicationRule[]): Replica {
  const { credsSecret: _keys, endpoint, ...destination } = rule.destination;
  const {
    status = 'Enabled',
    existingObjects = true,
    deletes = false,
    deleteMarkers = deletes,
    replicaChanges = true,
  } = rule;
  return defined({
    id: idOf(rule, index),
    status,
    priority: priorityOf(rule, index, rules),
    destination: { endpoint: new URL(endpoint).origin, ...destination },
    prefix: rule.prefix || undefined,
    tags: Object.keys(rule.tags ?? {}).length > 0 ? rule.tags : undefined,
    existingObjects,
    deletes,
    deleteMarkers,
    replicaChanges,
  });
}

async function fromSpec({ replication: rules }: BucketEntry, { inputs }: Context): Promise<Declared | undefined> {
  if (!rules) return undefined;
  const [replicas, tried]: [Replica[], unknown[]] = [[], []];
  for (const [index, rule] of rules.entries()) {
    const { credsSecret } = rule.destination;
    const path = ['spec', 'replication', index, 'destination', 'credsSecret'];
    const secret = credsSecret && (await inputs.read('Secret', credsSecret.name, path));
    const replica = { ...replicaOf(rule, index, rules), keys: secret && inputs.keyPair(secret, credsSecret, path) };
    replicas.push(replica);
    const { uid, resourceVersion } = secret?.metadata ?? {};
    tried.push([rule.destination, uid, resourceVersion, replica.status, replica.deletes, replica.deleteMarkers]);
  }
  return { replicas, digest: inputs.digestOf(tried) };
}

function show(replicas: Replica[] | undefined): Replica[] | undefined {
  return replicas?.map(({ keys: _keys, isDown: _isDown, ...shown }) => shown).sort((a, b) => b.priority - a.priority);
}

function toSpec(replicas: Replica[] | undefined, bucket: string, survey: Survey): Partial<BucketEntry> {
  const rules = replicas?.map(({ keys: _keys, isDown: _isDown, ...rule }): ReplicationRule => {
    survey.unmanagedKeys.add(`bucket ${bucket}: its replication to ${rule.destination.endpoint}`);
    return defined({ ...rule, id: rule.id || undefined });
  });
  return { replication: unlessEmpty(rules) };
}

/** What is being copied goes on, unless its rule has left the spec or no longer passes deletes on. */
function fallback({
  declared,
  isUnreadable,
  actual,
  managed,
}: SettingState<Replica[], Declared>): Replica[] | undefined {
  if (isUnreadable || managed.length === 0) return actual;
  const kept = actual?.flatMap((old) => {
    const now = declared?.replicas.find((replica) => replica.id === old.id || placeOf(replica) === placeOf(old));
    return now
      ? { ...old, deletes: old.deletes && now.deletes, deleteMarkers: old.deleteMarkers && now.deleteMarkers }
      : [];
  });
  return unlessEmpty(kept);
}

function desiredValue(state: SettingState<Replica[], Declared>): DesiredValue<Replica[]> {
  const { declared, actual = [], status } = state;
  if (!declared?.replicas.length) return { value: undefined, facts: { replicationProved: undefined } };
  const { replicas, digest } = declared;
  const keyed = replicas.filter(({ keys }) => keys);
  // A target for another region is another target, which takes a key to make.
  const isOnServer = (replica: Replica): boolean =>
    actual.some((old) => placeOf(old) === placeOf(replica) && old.destination.region === replica.destination.region);
  const lacking = replicas.find((replica) => !replica.keys && !isOnServer(replica));
  if (lacking)
    return {
      value: fallback(state),
      obstacle: notOnServer(`the destination ${placeOf(lacking)} with this region`, 'replication'),
    };
  const hasOtherKey = keyed.some((replica) =>
    actual.some((old) => placeOf(old) === placeOf(replica) && old.keys?.accessKey !== replica.keys?.accessKey),
  );
  const isProved = status.replicationProved === digest;
  const down = actual.filter((old) => old.isDown && isOn(old));
  return {
    value: replicas,
    needs: { ids: ['versioning'], without: fallback(state) },
    unseen: {
      id: 'replicationKey',
      label: 'replication key',
      isInPlace: keyed.length === 0 || (isProved && !hasOtherKey),
      before: { replicationProved: '' },
      after: { replicationProved: digest },
    },
    obstacle: together(
      down.map(({ destination }) =>
        transient(
          'RemoteUnreachable',
          `the server cannot reach ${destination.endpoint}, and will send it what it missed later`,
        ),
      ),
    ),
  };
}

function risk(before: Replica[] = [], after: Replica[] = []): string | undefined {
  const places = (replicas: Replica[]): Set<string> => new Set(replicas.filter(isOn).map(placeOf));
  const deleting = (replicas: Replica[]): Set<string> => places(replicas.filter(({ deletes }) => deletes));
  const beyond = (some: Set<string>, others: Set<string>): string[] => [...some].filter((place) => !others.has(place));
  return sentenceOf([
    ...beyond(places(after), places(before)).map((place) => `objects are copied to ${place}`),
    ...beyond(deleting(after), deleting(before)).map((place) => `deleting a version deletes it at ${place} too`),
    ...beyond(places(before), places(after)).map((place) => `new objects no longer reach ${place}`),
  ]);
}

/** Closed to other namespaces, which could make the server call any address with it. */
export const replication: BucketSetting<Replica[], Declared> = {
  name: 'replication',
  fields: ['replication'],
  forTeams: 'closed',
  fromSpec,
  toSpec,
  check({ replicas }, capabilities) {
    if (replicas.length > 0) demand(capabilities, 'replication', ['spec', 'replication']);
  },
  show,
  desiredValue,
  fallback,
  // It also has to go before versioning can be suspended.
  protects: (_before, after) => after === undefined,
  risk,
};
