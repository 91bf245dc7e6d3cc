import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import type { KubeObject } from '../schemas/resource.ts';
import { asFailure } from '../failures/failure.ts';
import { LEASES } from './api.ts';
import { type KubeClient, saving } from './client.ts';

interface Lease extends KubeObject {
  spec: {
    holderIdentity?: string;
    leaseDurationSeconds?: number;
    acquireTime?: string;
    renewTime?: string;
    leaseTransitions?: number;
  };
}

export interface LeaseOptions {
  namespace: string;
  name: string;
  identity: string;
  durationMs: number;
}

const microTime = (): string => new Date().toISOString().replace('Z', '000Z');

/** Leader election. Expiry is judged by how long our own clock has seen the Lease unchanged. */
export class LeaderLease {
  readonly #client: KubeClient;
  readonly #options: LeaseOptions;
  readonly #log: Logger;
  #seen: { version: string | undefined; since: number } | undefined;
  /** Calls `onLost` unless the Lease is renewed in time. */
  #lossTimer: NodeJS.Timeout | undefined;
  #renewing: Promise<void> | undefined;

  constructor(client: KubeClient, options: LeaseOptions, log: Logger) {
    this.#client = client;
    this.#options = options;
    this.#log = log;
  }

  /** Resolves once we lead, or on `signal`. `onLost` is called before anyone else can take over. */
  async acquire(signal: AbortSignal, onLost: () => void): Promise<void> {
    const pause = (): Promise<unknown> =>
      sleep(this.#options.durationMs / 6, undefined, { signal }).catch(() => undefined);
    while (!signal.aborted && !(await this.#tryToHold(onLost))) await pause();
    this.#renewing = (async () => {
      for (await pause(); !signal.aborted; await pause()) await this.#tryToHold(onLost);
    })();
  }

  /** Lets the next leader start at once. Call it after the signal, and after all work has stopped. */
  async release(): Promise<void> {
    await this.#renewing;
    clearTimeout(this.#lossTimer);
    const lease = await this.#read();
    if (lease?.spec.holderIdentity === this.#options.identity)
      await this.#write(lease, { ...lease.spec, holderIdentity: undefined });
  }

  /** Does `work` while holding the Lease, if nobody has it. An expired Lease shows only over several calls. */
  async borrow(work: () => Promise<void>): Promise<boolean> {
    if (!(await this.#tryToHold(() => undefined))) return false;
    await work().finally(() => this.release());
    return true;
  }

  #read(): Promise<Lease | undefined> {
    return this.#client.find<Lease>(LEASES, this.#options.namespace, this.#options.name);
  }

  async #write(lease: Lease | undefined, spec: Lease['spec']): Promise<void> {
    const { namespace, name } = this.#options;
    const body = { apiVersion: LEASES.apiVersion, kind: LEASES.kind, metadata: lease?.metadata ?? { name }, spec };
    await this.#client.request(saving('write the Lease', LEASES, namespace, body));
  }

  #isFree({ metadata, spec }: Lease): boolean {
    if (!this.#seen || this.#seen.version !== metadata.resourceVersion)
      this.#seen = { version: metadata.resourceVersion, since: performance.now() };
    return !spec.holderIdentity || performance.now() - this.#seen.since > (spec.leaseDurationSeconds ?? 0) * 1000;
  }

  async #tryToHold(onLost: () => void): Promise<boolean> {
    const { identity, durationMs } = this.#options;
    const startedAt = performance.now();
    try {
      const lease = await this.#read();
      const held = lease?.spec.holderIdentity === identity;
      if (lease && !held && !this.#isFree(lease)) {
        if (this.#lossTimer) onLost();
        return false;
      }
      const term = held
        ? lease.spec
        : { acquireTime: microTime(), leaseTransitions: (lease?.spec.leaseTransitions ?? -1) + 1 };
      await this.#write(lease, {
        ...term,
        holderIdentity: identity,
        leaseDurationSeconds: Math.ceil(durationMs / 1000),
        renewTime: microTime(),
      });
    } catch (error) {
      this.#log.warn(asFailure(error).message);
      return false;
    }
    clearTimeout(this.#lossTimer);
    this.#lossTimer = setTimeout(onLost, (durationMs * 2) / 3 - (performance.now() - startedAt));
    return true;
  }
}
