import { textOf } from '../../s3-documents/xml.ts';
import { isObject, parseJson, type JsonObject } from '../../schemas/values/json.ts';
import type { ConfigEntry } from '../admin-api/config-text.ts';
import { discoveryUrlOf, issuerIn } from '../admin-api/issuer.ts';
import type { IdentityProviderApi, ProviderChange, ProviderFacts } from '../contract/sign-in.ts';
import type { MinioConfig, Scope } from './config.ts';
import type { AdminApi } from '../admin-api/client.ts';

const SUBSYSTEM = 'identity_openid';
const VARIABLE_PREFIX = 'MINIO_IDENTITY_OPENID_';
/** MinIO refuses a role together with any other claim than its default. */
const DEFAULT_CLAIM = 'policy';
/** The values that MinIO keeps as they are, under these keys. */
const KEYS: Record<string, string> = {
  clientId: 'client_id',
  clientSecret: 'client_secret',
  policies: 'role_policy',
  scopes: 'scopes',
  displayName: 'display_name',
  redirectUri: 'redirect_uri',
};
const EXPRESSED = [...Object.values(KEYS), 'enable', 'comment', 'config_url', 'claim_name', 'claim_prefix'];
const UNSHOWN_KEYS = { claim_prefix: '', redirect_uri: '' };

const scopeOf = (name: string): Scope => ({ subsystem: SUBSYSTEM, name: name === 'default' ? '_' : name });

/** A variable overrides the saved value. That of a named provider ends in the name. */
function settingsOf({ name, values, variables }: ConfigEntry): Record<string, string> {
  const keyOf = (variable: string): string =>
    variable.slice(VARIABLE_PREFIX.length, name === '_' ? undefined : -name.length - 1).toLowerCase();
  const overrides = Object.entries(variables).map(([variable, value]) => [keyOf(variable), value] as const);
  return { ...values, ...Object.fromEntries(overrides) };
}

function factsOf(entry: ConfigEntry, loaded: JsonObject[]): ProviderFacts[] {
  const running = loaded.find(({ name }) => name === entry.name);
  const settings = settingsOf(entry);
  const { enable = '', config_url: url, claim_prefix: prefix = '', claim_name: claim = DEFAULT_CLAIM } = settings;
  if (!url) return [];
  const issuer = issuerIn(url);
  const values = {
    ...Object.fromEntries(Object.entries(KEYS).map(([field, key]) => [field, settings[key] ?? ''])),
    issuer,
    discoveryUrl: url === discoveryUrlOf(issuer) ? '' : url,
    claim: settings.role_policy ? '' : prefix + claim,
  };
  const facts = {
    name: entry.name === '_' ? 'default' : entry.name,
    enabled: !/^(off|false|0)$/i.test(enable),
    isFixed: Object.keys(entry.variables).length > 0,
    isOffered: running?.enabled === true,
    values,
    others: Object.keys(settings).filter(
      (key) => !EXPRESSED.includes(key) && !['', 'off'].includes(settings[key] ?? ''),
    ),
    roleArn: textOf(running ?? {}, 'roleARN') || undefined,
  };
  return [facts];
}

function toConfig({ values }: ProviderChange): Record<string, string> {
  const { issuer = '', claim } = values;
  const plain = Object.entries(values).flatMap(([field, value]) =>
    KEYS[field] ? [[KEYS[field], value] as const] : [],
  );
  return {
    enable: 'on',
    config_url: discoveryUrlOf(issuer),
    claim_name: claim || DEFAULT_CLAIM,
    claim_prefix: '',
    ...Object.fromEntries(plain),
  };
}

/** MinIO fetches a provider's documents before it saves it, and again when it starts. */
export function minioIdentityProviders(admin: AdminApi, config: MinioConfig): IdentityProviderApi {
  const call = admin.call('list OpenID providers', 'GET', ['idp-config', 'openid']);
  const decode = async (body: Buffer): Promise<JsonObject[] | undefined> => {
    const reply = parseJson(await admin.unseal(body));
    return Array.isArray(reply) ? reply.filter(isObject) : undefined;
  };
  const running = admin.listing(async () => (await admin.client.read(call, decode)) ?? []);
  return {
    showsSaved: false,
    onlyStops: false,
    sessions: 'for as long as was asked at sign-in, which is at most 365 days',
    async list(fresh) {
      const entries = (await config.entries(fresh)).filter(({ subsystem }) => subsystem === SUBSYSTEM);
      // Decrypting a reply is slow, and most servers have no provider.
      if (!entries.some((entry) => settingsOf(entry).config_url)) return [];
      const loaded = await (fresh ? running.fresh() : running.recent());
      return entries.flatMap((entry) => factsOf(entry, loaded));
    },
    whyUnusable: () => Promise.resolve(undefined),
    write: (change) => config.set('write identity provider', scopeOf(change.name), toConfig(change), UNSHOWN_KEYS),
    disable: (name) => config.set('end identity provider', scopeOf(name), { enable: 'off' }),
    remove: (name) => config.delete('end identity provider', scopeOf(name)),
    uptime: () => config.uptime(),
    restart: () => config.restart(),
  };
}
