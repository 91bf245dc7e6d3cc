import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { SharedRead } from '../../concurrency/shared-read.ts';
import { transient } from '../../failures/failure.ts';
import { element, elements, textOf } from '../../s3-documents/xml.ts';
import type { JsonObject } from '../../schemas/values/json.ts';
import { parseConfig, type ConfigEntry } from '../admin-api/config-text.ts';
import { adminCall, type Dialect } from '../admin-api/dialect.ts';
import { keyNames, NOTIFY, targetsIn, toConfig } from '../admin-api/target-config.ts';
import type {
  EventTargetApi,
  EventTargetChange,
  EventTargetFacts,
  RestartApi,
  TargetName,
} from '../contract/events.ts';
import type { ApiClient, Call } from '../http/api-client.ts';
import { configLine } from './config-line.ts';

const KEY_NAMES = keyNames({ tls: 'tls', sasl: 'sasl' });
/** MinIO parses these too, and does not show them while they are empty. */
const UNSHOWN_KEYS: Record<string, object> = { nats: { streaming_cluster_id: '', user_credentials: '' } };
const RESTART_WAIT_MS = 60_000;
const POLL_MS = 250;
/** Uptime is in whole seconds, so it tells two runs apart only if the first was longer than this. */
const SHORTEST_RUN_MS = 2000;

const scopeOf = ({ type, name }: TargetName): string => `${NOTIFY}${type}:${name}`;

/** MinIO saves a change to its event targets at once, and shows and uses it only after a restart. */
export class MinioEventTargets implements EventTargetApi {
  readonly restarts: RestartApi = {
    uptimeMs: () => this.#uptimeMs(),
    restart: () => this.#oneAtATime(() => this.#restart()),
    wasRemoved: (target) => this.#removed.has(scopeOf(target)),
  };
  readonly #client: ApiClient;
  readonly #dialect: Dialect;
  readonly #config: SharedRead<ConfigEntry[]>;
  readonly #info: SharedRead<JsonObject>;
  // A server loads, edits and saves its whole configuration, so two changes at once can lose one.
  readonly #oneAtATime = pLimit(1);
  readonly #removed = new Set<string>();
  #hasUnloadedChanges = true;

  constructor(client: ApiClient, dialect: Dialect, listingReuseMs: number) {
    this.#client = client;
    this.#dialect = dialect;
    this.#config = new SharedRead(() => this.#readConfig(), listingReuseMs);
    const call = { ...adminCall(dialect, 'read event target health', 'GET', ['info']), isList: true };
    this.#info = new SharedRead(async () => (await client.json<JsonObject>(call)) ?? {}, listingReuseMs);
  }

  async list(fresh: boolean): Promise<EventTargetFacts[]> {
    return targetsIn(await (fresh ? this.#config.fresh() : this.#config.recent()), KEY_NAMES);
  }

  async whyDown({ type, name }: EventTargetFacts): Promise<string | undefined> {
    const statusIn = (info: JsonObject): string => {
      const ofType = elements(element(info, 'services'), 'notifications').flatMap((group) => elements(group, type));
      return textOf(
        element(
          ofType.find((target) => Object.hasOwn(target, name)),
          name,
        ),
        'status',
      );
    };
    if (statusIn(await this.#info.recent()) === 'online') return undefined;
    const status = statusIn(await this.#info.fresh());
    return status === 'online' ? undefined : status || 'not started';
  }

  async write(change: EventTargetChange): Promise<void> {
    const values = { enable: 'on', ...toConfig(change, KEY_NAMES) };
    const entries = (await this.#config.recent()).filter(({ subsystem }) => subsystem === NOTIFY + change.type);
    const valuesOf = (name: string): object | undefined => entries.find((entry) => entry.name === name)?.values;
    const known = { ...UNSHOWN_KEYS[change.type], ...valuesOf('_'), ...valuesOf(change.name) };
    const call = adminCall(this.#dialect, 'write event target', 'PUT', ['set-config-kv']);
    await this.#change(call, configLine(scopeOf(change), values, known));
    this.#removed.delete(scopeOf(change));
  }

  async remove(target: TargetName): Promise<void> {
    const call = adminCall(this.#dialect, 'remove event target', 'DELETE', ['del-config-kv']);
    await this.#change({ ...call, absent: ['XMinioConfigNotFoundError'] }, scopeOf(target));
    this.#removed.add(scopeOf(target));
  }

  async #change(call: Call, line: string): Promise<void> {
    const body = await this.#dialect.seal(this.#client, line);
    await this.#oneAtATime(async () => {
      this.#hasUnloadedChanges = true;
      await this.#client.send({ ...call, body });
    });
  }

  /** Only the export has the targets' secrets, which is how a new secret is known to be loaded. */
  async #readConfig(): Promise<ConfigEntry[]> {
    const reply = await this.#client.send(adminCall(this.#dialect, 'list event targets', 'GET', ['config']));
    const text = reply ? (await this.#dialect.unseal(this.#client, reply.body)).toString() : '';
    return parseConfig(text, 'plain').filter(({ subsystem }) => subsystem.startsWith(NOTIFY));
  }

  async #uptimeMs(): Promise<number> {
    return Math.max(0, ...elements(await this.#info.fresh(), 'servers').map(({ uptime = 0 }) => Number(uptime))) * 1000;
  }

  async #restart(): Promise<void> {
    // Targets that were saved together share one restart.
    if (!this.#hasUnloadedChanges) return;
    await sleep(Math.max(0, SHORTEST_RUN_MS - (await this.#uptimeMs())));
    const askedAt = performance.now();
    await this.#client.send(
      adminCall(this.#dialect, 'restart server', 'POST', ['service'], { action: 'restart', type: '2' }),
    );
    while (performance.now() - askedAt < RESTART_WAIT_MS) {
      await sleep(POLL_MS);
      const isNew = await this.#uptimeMs().then(
        (uptime) => uptime < performance.now() - askedAt,
        () => false,
      );
      if (isNew && (await this.#config.fresh().catch(() => undefined))) return void (this.#hasUnloadedChanges = false);
    }
    throw transient('ServerUnavailable', 'the server was asked to restart, and is not back yet');
  }
}
