import pLimit from 'p-limit';
import type { Logger } from 'pino';
import type { KubeObject } from '../schemas/resource.ts';
import { asFailure } from '../failures/failure.ts';
import { CORE } from './api.ts';
import { type KubeClient, saving } from './client.ts';

export interface EventText {
  type: 'Normal' | 'Warning';
  reason: string;
  message: string;
}

/** While this many Events wait to be sent, a new one goes to the log alone. */
const BACKLOG = { Normal: 32, Warning: 256 };

/** A namespace gets only so many Events with these reasons, so that its burst crowds out no other Event. */
const RATIONED = ['Changed', 'Reconciled'];
const RATION = { events: 50, everyMs: 30_000 };

export class EventRecorder {
  readonly #client: KubeClient;
  readonly #log: Logger;
  readonly #oneAtATime = pLimit(1);
  readonly #spent = new Map<string | undefined, number>();
  #rationedSince = performance.now();

  constructor(client: KubeClient, log: Logger) {
    this.#client = client;
    this.#log = log;
  }

  record(object: KubeObject, event: EventText): void {
    this.#logEvent(object, event);
    if (RATIONED.includes(event.reason) && !this.#takeRation(object.metadata.namespace)) return;
    if (this.#oneAtATime.pendingCount < BACKLOG[event.type]) void this.#oneAtATime(() => this.#send(object, event));
  }

  /** Resolves once the Event is stored, for what must be on record before the next step. */
  async recordNow(object: KubeObject, event: EventText): Promise<void> {
    this.#logEvent(object, event);
    if (await this.#send(object, event)) return;
    // A namespace that is being deleted takes no Events, so this Event goes on the Namespace itself, in `default`.
    const { namespace = '', name } = object.metadata;
    const message = `${object.kind} ${namespace}/${name}: ${event.message}`;
    await this.#send({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } }, { ...event, message });
  }

  #takeRation(namespace: string | undefined): boolean {
    if (performance.now() - this.#rationedSince > RATION.everyMs) {
      this.#spent.clear();
      this.#rationedSince = performance.now();
    }
    const spent = (this.#spent.get(namespace) ?? 0) + 1;
    this.#spent.set(namespace, spent);
    return spent <= RATION.events;
  }

  #logEvent({ kind, metadata: { namespace, name } }: KubeObject, { type, reason, message }: EventText): void {
    this.#log[type === 'Warning' ? 'warn' : 'info']({ kind, namespace, name, reason }, message);
  }

  async #send(
    { apiVersion, kind, metadata: { name, namespace, uid } }: KubeObject,
    event: EventText,
  ): Promise<boolean> {
    const now = new Date().toISOString();
    const body = {
      metadata: { generateName: `${name.slice(0, 50).replace(/[-.]+$/, '')}-` },
      involvedObject: { apiVersion, kind, name, namespace, uid },
      source: { component: 'tenantry' },
      firstTimestamp: now,
      lastTimestamp: now,
      count: 1,
      ...event,
    };
    try {
      await this.#client.request(saving('record an Event', CORE.Event, namespace ?? 'default', body));
      return true;
    } catch (error) {
      this.#log.debug(asFailure(error).message);
      return false;
    }
  }
}
