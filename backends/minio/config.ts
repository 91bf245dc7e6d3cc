import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { SharedRead } from '../../concurrency/shared-read.ts';
import { transient } from '../../failures/failure.ts';
import type { JsonObject } from '../../schemas/values/json.ts';
import { parseConfig, type ConfigEntry } from '../admin-api/config-text.ts';
import { restarted, uptimeIn } from '../admin-api/uptime.ts';
import type { Uptime } from '../contract/sign-in.ts';
import type { Call } from '../http/api-client.ts';
import { configLine } from './config-line.ts';
import type { AdminApi } from '../admin-api/client.ts';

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
  readonly #admin: AdminApi;
  readonly #entries: SharedRead<ConfigEntry[]>;
  // A server loads, edits and saves its whole configuration, so two changes at once can lose one.
  readonly #oneAtATime = pLimit(1);
  #hasUnloadedChanges = true;

  constructor(admin: AdminApi) {
    this.#admin = admin;
    this.#entries = admin.listing(() => this.#read());
    this.info = admin.listing(
      async () => (await admin.get('read event target health', ['info'], { isList: true })) ?? {},
    );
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
    const call = this.#admin.call(operation, 'PUT', ['set-config-kv']);
    await this.#change(call, configLine(textOf(scope), values, known));
  }

  async delete(operation: string, scope: Scope): Promise<void> {
    const call = this.#admin.call(operation, 'DELETE', ['del-config-kv']);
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
      const query = { action: 'restart', type: '2' };
      const isBack = await restarted(
        () => this.#admin.send('restart server', 'POST', ['service'], { query }),
        () => this.uptime(),
        () => this.#entries.fresh(),
      );
      if (!isBack) throw transient('ServerUnavailable', 'the server was asked to restart, and is not back yet');
      this.#hasUnloadedChanges = false;
    });
  }

  async #change(call: Call, line: string): Promise<void> {
    const body = await this.#admin.seal(line);
    await this.#oneAtATime(async () => {
      this.#hasUnloadedChanges = true;
      await this.#admin.client.send({ ...call, body });
    });
  }

  /** Only the export has the secrets, which is how a new secret is known to be loaded. */
  async #read(): Promise<ConfigEntry[]> {
    const reply = await this.#admin.client.send(this.#admin.call('read configuration', 'GET', ['config']));
    const text = reply ? (await this.#admin.unseal(reply.body)).toString() : '';
    return parseConfig(text, 'plain').filter(({ subsystem }) => KEPT_SUBSYSTEMS.test(subsystem));
  }
}
