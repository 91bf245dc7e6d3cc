import { randomInt } from 'node:crypto';
import pLimit from 'p-limit';
import { SharedRead } from '../../concurrency/shared-read.ts';
import { permanent, transient, asFailure } from '../../failures/failure.ts';
import { elements, textOf } from '../../s3-documents/xml.ts';
import { EVENT_TARGET_TYPES } from '../../schemas/kinds/event-target/event-target.ts';
import { isObject, type JsonObject } from '../../schemas/values/json.ts';
import { parseConfig, type ConfigEntry } from '../admin-api/config-text.ts';
import { keyNames, NOTIFY, targetsIn, toConfig } from '../admin-api/target-config.ts';
import {
  HIDDEN,
  type EventTargetApi,
  type EventTargetChange,
  type EventTargetFacts,
  type TargetName,
} from '../contract/events.ts';
import { serverSaid, isTimeout } from '../../failures/classify.ts';
import type { AdminApi } from '../admin-api/client.ts';

export const KEY_NAMES = keyNames({ tls: 'tls_enable', sasl: 'sasl_enable' });
/** RustFS has saved a change, and then could not start every target. */
const SAVED_ALL_THE_SAME = /notification runtime.* converge/;
/** From then on, every call about targets fails with these words, until the targets that they name are up or gone. */
const STUCK = /failed to activate: (.*)/;

/**
 * A stored format: an audit target that is turned off, and is there only to be changed. An event target would not do:
 * servers are told of a change to one at once, and then load it without reading any bucket's notifications.
 */
export const RELOAD_TARGET = 'tnt_reload';
/** Servers look at the configuration every 5 s, and a busy one is late. */
const RELOAD_TAKES_MS = 60_000;

interface Health {
  types: string[];
  /** By `<name>:<type>`. */
  whyDown: Map<string, string>;
  isStuck?: boolean;
}

interface Listing extends Health {
  entries: ConfigEntry[];
}

const idOf = ({ name, type }: { name: string; type: string }): string => `${name}:${type}`;

function healthIn(reply: JsonObject | undefined): Health {
  const endpoints = elements(reply, 'notification_endpoints');
  const isOff = reply?.notify_enabled === false;
  const down = endpoints.filter(({ status }) => isOff || status !== 'online');
  const why = (endpoint: JsonObject): string =>
    isOff
      ? 'its notify module is off: set RUSTFS_NOTIFY_ENABLE=true on every server'
      : textOf(endpoint, 'health_reason') || 'offline';
  return {
    types: endpoints.map((endpoint) => textOf(endpoint, 'service')),
    whyDown: new Map(
      down.map((endpoint) => [`${textOf(endpoint, 'account_id')}:${textOf(endpoint, 'service')}`, why(endpoint)]),
    ),
  };
}

function healthWhileStuck(error: unknown): Health {
  const [, named] = serverSaid(error, STUCK) ?? [];
  if (named === undefined) throw error;
  const ids = [...named.matchAll(/([-\w]+):(\w+): /g)];
  return {
    types: [...EVENT_TARGET_TYPES, ...ids.map(([, , type = '']) => type)],
    whyDown: new Map(ids.map(([, name, type]) => [`${name}:${type}`, 'it could not be started'])),
    isStuck: true,
  };
}

/** A write replaces the whole target. A new one gets no queue, whose default folder a pod's user may not write. */
export function wholeConfig(
  change: EventTargetChange,
  before: ConfigEntry | undefined,
): { key: string; value: string }[] {
  const { enable: _always, ...kept } = before?.values ?? { queue_dir: '' };
  const config = Object.entries({ ...kept, ...toConfig(change, KEY_NAMES) });
  const [lost] = config.find(([, value]) => value === HIDDEN) ?? [];
  if (lost)
    throw permanent(
      'InUse',
      `a change would erase its ${lost}, which the server does not show: give it in credsSecret, or remove it by hand`,
    );
  const isSet = ([key, value]: [string, string]): boolean =>
    key === 'queue_dir' || (value !== '' && !(key === 'queue_limit' && value === '0'));
  return config.filter(isSet).map(([key, value]) => ({ key, value }));
}

/** The entries of the server's configuration in these subsystems, at one call for each. */
export async function readEntries(admin: AdminApi, operation: string, subsystems: string[]): Promise<ConfigEntry[]> {
  const entries: ConfigEntry[] = [];
  for (const key of new Set(subsystems)) {
    const reply = await admin.client.send(admin.call(operation, 'GET', ['get-config-kv'], { query: { key } }));
    entries.push(...parseConfig(reply?.body.toString() ?? '', 'escaped'));
  }
  return entries;
}

export function demandLowerCase({ name }: TargetName): void {
  if (name !== name.toLowerCase())
    throw permanent('Unsupported', 'RustFS keeps the names of targets in lower case: write it so', ['spec', 'name']);
}

/** RustFS uses a change at once, and no read shows a secret. */
export class RustfsEventTargets implements EventTargetApi {
  readonly #admin: AdminApi;
  readonly #listing: SharedRead<Listing>;
  readonly #oneAtATime = pLimit(1);
  /** Buckets that change together share a reload. */
  readonly #reloads = new SharedRead(() => this.#oneAtATime(() => this.#reload()), 0);
  #reloadAskedAt = -Infinity;

  constructor(admin: AdminApi) {
    this.#admin = admin;
    this.#listing = admin.listing(() => this.#readListing());
  }

  async list(fresh: boolean): Promise<EventTargetFacts[]> {
    return targetsIn((await (fresh ? this.#listing.fresh() : this.#listing.recent())).entries, KEY_NAMES);
  }

  async whyDown(target: EventTargetFacts): Promise<string | undefined> {
    return (await this.#listing.recent()).whyDown.get(idOf(target));
  }

  async write(change: EventTargetChange): Promise<void> {
    demandLowerCase(change);
    await this.#changeTarget(() => this.#write(change));
  }

  async remove(target: TargetName): Promise<void> {
    const route = ['target', NOTIFY + target.type, target.name, 'reset'];
    const remove = (): Promise<unknown> =>
      this.#admin.send('remove event target', 'DELETE', route).catch((error: unknown) => {
        if (![STUCK, SAVED_ALL_THE_SAME].some((pattern) => serverSaid(error, pattern))) throw error;
        return this.#erase(target);
      });
    await this.#changeTarget(remove);
  }

  /** A change to a target makes servers skip a reload that is still due, so that reload is asked for again afterwards. */
  async #changeTarget(change: () => Promise<unknown>): Promise<void> {
    await this.#oneAtATime(async () => {
      const isReloadDue = performance.now() - this.#reloadAskedAt < RELOAD_TAKES_MS;
      try {
        await change();
      } finally {
        this.#listing.forget();
        if (isReloadDue) await this.#askForReload();
      }
    });
  }

  /** Each server reads every bucket's notifications again when it finds that the server's configuration has changed. */
  reloadEverywhere(): Promise<void> {
    return this.#reloads.fresh();
  }

  /** Every server has the saved configuration when this resolves. */
  shareConfiguration(): Promise<void> {
    return this.#oneAtATime(() => this.#askForReload());
  }

  async #reload(): Promise<void> {
    const { entries, whyDown } = await this.#listing.fresh();
    // A reload starts every target anew, and ends early at one that is down and has no queue.
    const down = targetsIn(entries, KEY_NAMES).find(
      (target) => target.enabled && whyDown.has(idOf(target)) && !target.values.queueDir,
    );
    if (down)
      throw transient(
        'TargetDown',
        `only one of the servers has the new notifications while event target ${down.name} is down: start it, or remove it`,
      );
    await this.#askForReload();
    this.#reloadAskedAt = performance.now();
  }

  async #askForReload(): Promise<void> {
    const body = `audit_nats:${RELOAD_TARGET} enable=off queue_limit=${randomInt(1, 2 ** 31)}`;
    await this.#admin.send('reload notifications', 'PUT', ['set-config-kv'], { body });
  }

  async #write(change: EventTargetChange): Promise<void> {
    const { name, type } = change;
    const { entries, isStuck, whyDown } = await this.#listing.fresh();
    const before = entries.find((entry) => entry.name === name && entry.subsystem === NOTIFY + type);
    const body = JSON.stringify({ key_values: wholeConfig(change, before) });
    const others = [...whyDown.keys()].filter((id) => id !== idOf(change));
    if (isStuck && others.length > 0)
      throw transient(
        'TargetDown',
        `RustFS changes no target while it cannot start ${others.join(', ')}: start or remove that one`,
      );
    if (isStuck) await this.#erase(change);
    const writing = this.#admin.send('write event target', 'PUT', ['target', NOTIFY + type, name], { body });
    const failure = await writing.then(() => undefined, asFailure);
    const isSaved = !failure || serverSaid(failure, SAVED_ALL_THE_SAME);
    // After a timeout, too, the server may have saved the target.
    if (!isSaved && !isTimeout(failure)) throw failure;
    if (!before) await this.#eraseIfBlocking(change, failure !== undefined);
    if (!isSaved) throw failure;
  }

  /** RustFS refuses every change to other targets while it cannot start this new one, even if the write succeeded. */
  async #eraseIfBlocking(target: TargetName, hasFailedToStart: boolean): Promise<void> {
    const { whyDown, isStuck } = await this.#listing.fresh();
    if (!whyDown.has(idOf(target)) || !(hasFailedToStart || isStuck)) return;
    await this.#erase(target);
    throw transient(
      'TargetDown',
      'the server cannot connect to it: start the target, or correct its address or Secret',
    );
  }

  /** This route works even while the server is stuck. */
  async #erase({ type, name }: TargetName): Promise<void> {
    await this.#admin.send('remove event target', 'DELETE', ['del-config-kv'], { body: `${NOTIFY}${type}:${name}` });
  }

  async #readListing(): Promise<Listing> {
    const isListing = (value: unknown): boolean => isObject(value) && 'notification_endpoints' in value;
    const reply = this.#admin.get('list event targets', ['target', 'list'], {}, isListing);
    const health = await reply.then(healthIn, healthWhileStuck);
    const subsystems = health.types.map((type) => NOTIFY + type);
    return { ...health, entries: await readEntries(this.#admin, 'read event targets', subsystems) };
  }
}
