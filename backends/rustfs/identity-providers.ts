import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { SharedRead } from '../../concurrency/shared-read.ts';
import { networkFailure } from '../../failures/classify.ts';
import { asFailure, transient, type Failure } from '../../failures/failure.ts';
import { textOf } from '../../s3-documents/xml.ts';
import { isObject, type JsonObject } from '../../schemas/values/json.ts';
import { discoveryUrlOf } from '../admin-api/issuer.ts';
import { restarted, uptimeIn } from '../admin-api/uptime.ts';
import type { IdentityProviderApi, ProviderChange, ProviderFacts, Uptime } from '../contract/sign-in.ts';
import { httpTransport } from '../http/transport.ts';
import { factsOf, requestFor, settingsIn, type ProviderView } from './provider-config.ts';
import type { AdminApi } from '../admin-api/client.ts';

/** Uptime is in whole seconds. A restart waits this long, so that the uptime shows it to be later than the change. */
const BEFORE_RESTART_MS = 2000;
const PROBE_MS = 5000;

type SavedConfig = { providers: ProviderView[]; restart_required?: boolean };

interface Listing {
  saved: ProviderView[];
  offered: string[];
  hasUnloadedChange: boolean;
}

/** RustFS says the same of a provider that is down and of one whose certificate it refuses, so we look for ourselves. */
async function withLikelyCause(failure: Failure, issuer: string): Promise<Failure> {
  const { origin, pathname, protocol } = new URL(discoveryUrlOf(issuer));
  if (failure.reason !== 'ProviderUnreachable' || protocol !== 'https:') return failure;
  const request = { origin, method: 'GET', path: pathname, headers: {}, maxReplyBytes: 1024 * 1024 } as const;
  const ours = await httpTransport(PROBE_MS)(request).then(
    () => undefined,
    (error: unknown) => networkFailure(origin, error),
  );
  if (ours?.reason !== 'UntrustedCertificate') return failure;
  return transient(
    'ProviderUntrusted',
    `the server cannot connect to ${origin}, whose certificate is not publicly trusted: give the server its CA, in ` +
      'RUSTFS_EXTRA_CA_CERT or for pools in oidc.extraCaCertSecretRef, and check its names and dates',
  );
}

/** RustFS saves any provider, shows it as enabled, and passes over one that it cannot load when it starts. */
export class RustfsIdentityProviders implements IdentityProviderApi {
  readonly showsSaved = true;
  readonly onlyStops = true;
  readonly sessions = 'for as long as was asked at sign-in, which is at most 12 hours';
  readonly #admin: AdminApi;
  readonly #listing: SharedRead<Listing>;
  readonly #oneAtATime = pLimit(1);
  #hasRestarted = false;

  constructor(admin: AdminApi) {
    this.#admin = admin;
    this.#listing = admin.listing(() => this.#read());
  }

  async list(fresh: boolean): Promise<ProviderFacts[]> {
    const { saved, offered, hasUnloadedChange } = await (fresh ? this.#listing.fresh() : this.#listing.recent());
    const deleted = offered.filter((name) => !saved.some((view) => view.provider_id === name));
    const gone = { enabled: false, isFixed: false, isOffered: true, isDeleted: true, values: {}, others: [] };
    return [
      ...saved.map((view) => ({ ...factsOf(view), isOffered: offered.includes(view.provider_id), hasUnloadedChange })),
      ...deleted.map((name) => ({ ...gone, name })),
    ];
  }

  async whyUnusable({ name, values }: ProviderChange): Promise<Failure | undefined> {
    const { client_secret: _unneeded, ...request } = requestFor(values, undefined);
    const options = { body: JSON.stringify({ ...request, provider_id: name }), isRead: true, isSlow: true };
    const call = this.#admin.call('try identity provider', 'POST', ['oidc', 'validate'], options);
    try {
      await this.#admin.client.json(call, (reply) => isObject(reply) && reply.valid === true);
      return undefined;
    } catch (error) {
      return withLikelyCause(asFailure(error), values.issuer ?? '');
    }
  }

  async write(change: ProviderChange): Promise<void> {
    const failure = await this.whyUnusable(change);
    if (failure) throw failure;
    await this.#change(change.name, async (before) => {
      // A write without a secret keeps the one that is there.
      if (change.values.clientSecret === '' && before?.client_secret_configured) await this.#delete(change.name);
      await this.#put(change.name, requestFor(change.values, before));
    });
  }

  disable(name: string): Promise<void> {
    return this.#change(name, async (before) => before && this.#put(name, { ...settingsIn(before), enabled: false }));
  }

  remove(name: string): Promise<void> {
    return this.#change(name, async (before) => before && this.#delete(name));
  }

  async uptime(): Promise<Uptime> {
    return uptimeIn((await this.#admin.get('read uptime', ['info'], { isList: true })) ?? {});
  }

  /** Changes that were saved together share one restart. */
  restart(): Promise<void> {
    const askedAt = performance.now();
    return this.#oneAtATime(async () => {
      if (this.#hasRestarted && (await this.uptime()).longestMs < performance.now() - askedAt) return;
      await sleep(BEFORE_RESTART_MS);
      this.#hasRestarted = await restarted(
        () => this.#admin.send('restart server', 'POST', ['service'], { query: { action: 'restart' } }),
        () => this.uptime(),
        () => this.#listing.fresh(),
      );
      if (!this.#hasRestarted)
        throw transient(
          'ServerUnavailable',
          'the server was asked to stop, and nothing has started it again: start it',
        );
    });
  }

  #change(name: string, change: (before: ProviderView | undefined) => Promise<void>): Promise<void> {
    return this.#oneAtATime(async () => {
      const before = (await this.#listing.fresh()).saved.find((view) => view.provider_id === name);
      this.#hasRestarted = false;
      await change(before).finally(() => this.#listing.forget());
    });
  }

  async #put(name: string, request: object): Promise<void> {
    await this.#admin.send('write identity provider', 'PUT', ['oidc', 'config', name], {
      body: JSON.stringify(request),
    });
  }

  async #delete(name: string): Promise<void> {
    await this.#admin.send('remove identity provider', 'DELETE', ['oidc', 'config', name]);
  }

  async #read(): Promise<Listing> {
    const isConfig = (reply: unknown): boolean => isObject(reply) && Array.isArray(reply.providers);
    const config = await this.#admin.get<SavedConfig>('list identity providers', ['oidc', 'config'], {}, isConfig);
    const route = ['oidc', 'providers'];
    const offered = await this.#admin.get<JsonObject[]>('list offered providers', route, {}, Array.isArray);
    return {
      saved: config?.providers ?? [],
      offered: offered?.map((provider) => textOf(provider, 'provider_id')) ?? [],
      hasUnloadedChange: config?.restart_required === true,
    };
  }
}
