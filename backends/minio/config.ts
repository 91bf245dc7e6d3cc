import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { SharedRead } from '../../concurrency/shared-read.ts';
import { transient } from '../../failures/failure.ts';
import type { JsonObject } from '../../schemas/values/json.ts';
import { parseConfig, type ConfigEntry } from '../admin-api/config-text.ts';
import { adminCall, type Dialect } from '../admin-api/dialect.ts';
import { restarted, uptimeIn } from '../admin-api/uptime.ts';
import type { Uptime } from '../contract/sign-in.ts';
import type { ApiClient, Call } from '../http/api-client.ts';
import { configLine } from './config-line.ts';

/** Uptime is in whole seconds, so it tells two runs apart only if the first was longer than this. */
const SHORTEST_RUN_MS = 2000;
const KEPT_SUBSYSTEMS = /^(notify_|audit_|identity_openid$)/;

/** One entry of the configuration. */
export interface Scope {
  subsystem: string;
  name: string;
}

const textOf = ({ subsystem, name }: Scope): string => (name === '_' ? subsystem : `${subsystem}:${name}`);

/** MinIO's configuration. It saves a change at once, and for most subsystems shows and uses it only after a restart. */
export class MinioConfig {
  readonly info: SharedRead<JsonObject>;
  readonly #client: ApiClient;
  readonly #dialect: Dialect;
  readonly #entries: SharedRead<ConfigEntry[]>;
  // A server loads, edits and saves its whole configuration, so two changes at once can lose one.
  readonly #oneAtATime = pLimit(1);
  #hasUnloadedChanges = true;

  constructor(client: ApiClient, dialect: Dialect, listingReuseMs: number) {
    this.#client = client;
    this.#dialect = dialect;
    this.#entries = new SharedRead(() => this.#read(), listingReuseMs);
    const call = { ...adminCall(dialect, 'read event target health', 'GET', ['info']), isList: true };
    this.info = new SharedRead(async () => (await client.json<JsonObject>(call)) ?? {}, listingReuseMs);
  }

  /** As the running server has them. */
  entries(fresh: boolean): Promise<ConfigEntry[]> {
    return fresh ? this.#entries.fresh() : this.#entries.recent();
  }

  /** `unshown`: keys that MinIO parses, and does not show while they are empty. */
  async set(operation: string, scope: Scope, values: Record<string, string>, unshown: object = {}): Promise<void> {
    const entries = (await this.#entries.recent()).filter(({ subsystem }) => subsystem === scope.subsystem);
    const valuesOf = (name: string): object | undefined => entries.find((entry) => entry.name === name)?.values;
    const known = { ...unshown, ...valuesOf('_'), ...valuesOf(scope.name) };
    const call = adminCall(this.#dialect, operation, 'PUT', ['set-config-kv']);
    await this.#change(call, configLine(textOf(scope), values, known));
  }

  async delete(operation: string, scope: Scope): Promise<void> {
    const call = adminCall(this.#dialect, operation, 'DELETE', ['del-config-kv']);
    await this.#change({ ...call, absent: ['XMinioConfigNotFoundError'] }, textOf(scope));
  }

  async uptime(): Promise<Uptime> {
    return uptimeIn(await this.info.fresh());
  }

  /** Restarts all its servers at once. Changes that were saved together share one restart. */
  restart(): Promise<void> {
    return this.#oneAtATime(async () => {
      if (!this.#hasUnloadedChanges) return;
      await sleep(Math.max(0, SHORTEST_RUN_MS - (await this.uptime()).longestMs));
      const call = adminCall(this.#dialect, 'restart server', 'POST', ['service'], { action: 'restart', type: '2' });
      const isBack = await restarted(
        () => this.#client.send(call),
        () => this.uptime(),
        () => this.#entries.fresh(),
      );
      if (!isBack) throw transient('ServerUnavailable', 'the server was asked to restart, and is not back yet');
      this.#hasUnloadedChanges = false;
    });
  }

  async #change(call: Call, line: string): Promise<void> {
    const body = await this.#dialect.seal(this.#client, line);
    await this.#oneAtATime(async () => {
      this.#hasUnloadedChanges = true;
      await this.#client.send({ ...call, body });
    });
  }

  /** Only the export has the secrets, which is how a new secret is known to be loaded. */
  async #read(): Promise<ConfigEntry[]> {
    const reply = await this.#client.send(adminCall(this.#dialect, 'read configuration', 'GET', ['config']));
    const text = reply ? (await this.#dialect.unseal(this.#client, reply.body)).toString() : '';
    return parseConfig(text, 'plain').filter(({ subsystem }) => KEPT_SUBSYSTEMS.test(subsystem));
  }
}
