import { randomUUID } from 'node:crypto';
import { RESERVED_NAME_PREFIX } from '../../schemas/fields.ts';
import { isObject, parseJson } from '../../schemas/values/json.ts';
import type { Backend, StoredRecord } from '../../backends/contract/backend.ts';
import { asFailure, transient } from '../../failures/failure.ts';
import { reservedNameOf } from '../../backends/own-buckets.ts';
import { TAKE_OVER_ANNOTATION } from '../../schemas/kinds/object-store/object-store.ts';

/** A stored format: with the cluster id, the name of the heartbeat's bucket. */
export const HEARTBEAT_PREFIX = `${RESERVED_NAME_PREFIX}h.`;

/** A stored format: what follows that prefix. `uid`: that of kube-system, which stands in for a missing id. */
export const clusterNameOf = (id: string | undefined, uid: string | undefined): string =>
  id ?? uid ?? 'unknown-cluster';

/** The cluster id in the name of a heartbeat's bucket. */
export function clusterOfHeartbeat(bucket: string): string | undefined {
  const name = reservedNameOf(bucket);
  const id = name.slice(HEARTBEAT_PREFIX.length);
  return name.startsWith(HEARTBEAT_PREFIX) && /^[-a-z0-9]+$/.test(id) ? id : undefined;
}

export const clustersAmong = (buckets: string[]): string[] => [
  ...new Set(buckets.flatMap((name) => clusterOfHeartbeat(name) ?? [])),
];

export interface ClusterIdentity {
  clusterId: string;
  /** The uid of kube-system. */
  uid: string;
  takeoverMs: number;
  memory: DuplicateMemory;
}

/**
 * A cluster that replaces a lost one never sees the heartbeat go on. One that does is a duplicate, and must not take a
 * later silence for that cluster's end. So this outlasts a restart.
 */
export interface DuplicateMemory {
  /** The cluster that was seen to hold this server. */
  holder(): string | undefined;
  /** Whether that cluster was seen at work on any server. */
  hasSeen(holder: string): boolean;
  /** Whether a person has said so. */
  mayTakeOverFrom(holder: string): boolean;
  /** Undefined once the server is ours. */
  remember(holder: string | undefined): void;
}

/** A stored format: `record.json` in the bucket `tnt.h.<cluster id>`. */
interface Heartbeat {
  holder: string;
  /** Different at every beat. There is no time in here, because clocks need not agree. */
  beat: string;
  takeoverMs: number;
}

export const BEATS_PER_TAKEOVER = 6;

function heartbeatIn(record: StoredRecord | undefined): Heartbeat | undefined {
  const fields = record && parseJson(record.text);
  return isObject(fields) && typeof fields.holder === 'string' ? (fields as unknown as Heartbeat) : undefined;
}

/** Keeps two live clusters with one cluster id from both changing a server. */
export class ClusterGuard {
  readonly #identity: ClusterIdentity;
  readonly #now: () => number;
  #holdsUntil = -Infinity;
  /** The other cluster's last beat, and when our own clock first saw it. */
  #rival: { heartbeat: Heartbeat; text: string | undefined; since: number } | undefined;
  #beating: Promise<void> | undefined;

  constructor(identity: ClusterIdentity, now: () => number = () => performance.now()) {
    this.#identity = identity;
    this.#now = now;
  }

  /** Throws unless this cluster may write. Costs no call while the last beat is recent. */
  async check(backend: Backend): Promise<void> {
    if (this.#now() >= this.#holdsUntil) await this.beat(backend);
  }

  async beat(backend: Backend): Promise<void> {
    try {
      await (this.#beating ??= this.#beat(backend).finally(() => (this.#beating = undefined)));
    } catch (error) {
      if (asFailure(error).reason === 'ClusterIdConflict') throw error;
      // Silence that we could not listen for does not count.
      if (this.#rival) this.#rival.since = Infinity;
      if (this.#now() >= this.#holdsUntil) throw error;
    }
  }

  async #beat({ records, buckets }: Backend): Promise<void> {
    const { clusterId, uid, takeoverMs } = this.#identity;
    const bucket = HEARTBEAT_PREFIX + clusterId;
    const startedAt = this.#now();
    const record = await records.read(bucket);
    this.#demandSilence(record);
    const beat: Heartbeat = { holder: uid, beat: randomUUID(), takeoverMs };
    // Garage cannot compare and swap, so a worker that was frozen after the read would overwrite its successor.
    const demandRecentRead = (): void => {
      if (this.#now() - startedAt >= takeoverMs / 2) throw transient('Progressing', 'the heartbeat took too long');
    };
    try {
      await records.write(bucket, JSON.stringify(beat), record, demandRecentRead);
    } catch (error) {
      if (asFailure(error).severity !== 'stale') throw error;
      // Another of our stores may lead to this server. Its beat is as good as ours.
      const newer = await records.read(bucket);
      if (heartbeatIn(newer)?.holder !== uid || newer?.text === record?.text) throw error;
    }

    if (heartbeatIn(record)?.holder !== uid) {
      // Not every server can compare and swap, so a new holder looks at who won.
      this.#rival = undefined;
      this.#demandSilence(await records.read(bucket));
      buckets.forgetMarks();
    }
    // Half the time that a rival waits: we stop well before it starts.
    this.#holdsUntil = startedAt + takeoverMs / 2;
  }

  /** A record that was deleted by hand is no proof that its holder is gone. */
  #lastHeartbeat(record: StoredRecord | undefined): Heartbeat | undefined {
    const holder = this.#identity.memory.holder();
    return heartbeatIn(record) ?? this.#rival?.heartbeat ?? (holder ? { holder, beat: '', takeoverMs: 0 } : undefined);
  }

  #demandSilence(record: StoredRecord | undefined): void {
    const { clusterId, uid, takeoverMs, memory } = this.#identity;
    const heartbeat = this.#lastHeartbeat(record);
    if (!heartbeat || heartbeat.holder === uid) {
      this.#rival = undefined;
      memory.remember(undefined);
      return;
    }
    const { holder } = heartbeat;
    const earlier = this.#rival;
    const isUnchanged = earlier !== undefined && earlier.text === record?.text;
    const since = isUnchanged ? Math.min(earlier.since, this.#now()) : this.#now();
    this.#holdsUntil = -Infinity;
    this.#rival = { heartbeat, text: record?.text, since };

    const hasGoneOn = earlier !== undefined && record !== undefined && !isUnchanged;
    const isDuplicate = hasGoneOn || memory.holder() !== undefined || memory.hasSeen(holder);
    if (isDuplicate) memory.remember(holder);
    const conflict = `cluster id ${clusterId} is held by the cluster whose kube-system uid is ${holder}`;
    if (isDuplicate && !memory.mayTakeOverFrom(holder))
      throw transient(
        'ClusterIdConflict',
        `${conflict}, which has been at work since this one started. Nothing is changed. If both are meant to run, give this one its own CLUSTER_ID. ` +
          `If this one replaces it, stop its worker, and annotate the Tenant or ObjectStore here with ${TAKE_OVER_ANNOTATION}=${holder}`,
      );
    const wait = Math.max(takeoverMs, Number(heartbeat.takeoverMs) || 0);
    if (this.#now() - since >= wait) return;
    throw transient(
      'ClusterIdConflict',
      `${conflict}. Nothing is changed until that one has been silent for ${wait / 1000} s. If both are meant to run, give this one its own CLUSTER_ID`,
    );
  }
}
