import type { Backend, Keys } from '../../backends/contract/backend.ts';
import type { KeyGrants } from '../../backends/contract/keyring.ts';
import { asFailure, Failure, together } from '../../failures/failure.ts';
import type { KeyStatus } from '../../schemas/keys/keys.ts';
import type { Context } from '../loop/context.ts';
import type { ConnectionSecret } from '../../schemas/keys/connection-secrets.ts';
import { type DesiredKey, type BroughtKey, backingNameOf } from './desired.ts';
import { hasOtherEntries } from './secret-data.ts';
import { keyringOn } from './keyrings.ts';
import { LIMITS } from '../../schemas/validation/limits.ts';
import { observeOthers, type Known, type Search, type SeenKey } from './other-keys.ts';
import { backingIn, type Backing } from '../../schemas/keys/sts.ts';
import { unless } from '../../failures/overlook.ts';

export interface ObservedKeys {
  /** Its owner is `nobody` only if we wrote it and it was restored. A Secret made by hand is `other`'s. */
  secret: ConnectionSecret | undefined;
  /** The key in the Secret: a generated one if it is ours and has that secret, or whatever has a brought key's id. */
  current: (SeenKey & { keys: BroughtKey }) | undefined;
  others: SeenKey[];
  backing?: SeenBacking;
  isBackingUnread?: boolean;
  /** What keeps pods from getting a short-lived key. */
  noExchange?: Failure;
  provedKey?: string;
  /** Why `others` is known to be incomplete, or in part assumed. */
  unlisted?: Failure;
  hasSharedPolicy: boolean;
  server: Pick<Backend, 'endpoint' | 'region' | 'publicEndpoint' | 'ca'>;
  /** The most that may work at once. */
  mostKeys: number;
  mayReplaceLost: boolean;
  at: Date;
}

/** Whether the Secret was written before the store led here. */
export function isForAnotherServer({ secret, current, others }: ObservedKeys, { backend, server }: Context): boolean {
  const works = current !== undefined || others.some(({ backing }) => backing);
  return (
    secret !== undefined && !works && (server?.isAnother === true || secret.data.AWS_ENDPOINT_URL !== backend.endpoint)
  );
}

/** The grants of the key that counts, before anything is changed. */
export function grantsSeen({ current, others }: ObservedKeys): KeyGrants {
  return (current ?? others[0])?.found.grants;
}

function keysIn(secret: ConnectionSecret | undefined): Keys | undefined {
  const { AWS_ACCESS_KEY_ID: accessKey, AWS_SECRET_ACCESS_KEY: secretKey } = secret?.data ?? {};
  const mayBeOurs = secret?.owner === 'us' || secret?.owner === 'nobody';
  return mayBeOurs && accessKey && secretKey ? { accessKey, secretKey } : undefined;
}

async function readCurrent(
  desired: DesiredKey,
  keys: BroughtKey,
  status: KeyStatus,
  { backend }: Context,
): Promise<ObservedKeys['current']> {
  const { accessKey: accessKeyId, secretKey } = keys;
  // Whoever may edit the Secret can put any text there.
  if (!/^[!-~]{3,128}$/.test(accessKeyId)) return undefined;
  const record = status.keys?.find((known) => known.accessKeyId === accessKeyId);
  const parent = desired.brought ? desired.parent : (record ?? status.issuing ?? desired).parent;
  const found = await keyringOn(backend, desired.owner, parent).read(
    accessKeyId,
    secretKey,
    desired.brought !== undefined,
  );
  const counts = found && (desired.brought ?? (found.isOnRing && found.hasSecret !== false));
  return counts ? { ...record, accessKeyId, parent, found, keys } : undefined;
}

/** Whether the Secret holds a key of ours that has ended, so that writing over it loses nothing. */
async function holdsEndedKey(desired: DesiredKey, secret: ConnectionSecret, { backend }: Context): Promise<boolean> {
  const { accessKey = '' } = keysIn(secret) ?? {};
  const ring = keyringOn(backend, desired.owner, desired.parent);
  if (!(ring.hasIssued(accessKey) ?? secret.data.AWS_ENDPOINT_URL === backend.endpoint)) return false;
  return (await ring.read(accessKey, undefined, true))?.isOnRing ?? true;
}

/** A restored Secret that held no key, which is written for the pods of this very keyring. */
function namesOurRole({ owner }: DesiredKey, { data }: ConnectionSecret): boolean {
  return 'name' in owner && data.AWS_ROLE_ARN?.endsWith(`/${owner.name}`) === true;
}

/** Whether a Secret without an owner is someone else's, and not one of ours that was restored. */
async function isStrangers(
  desired: DesiredKey,
  secret: ConnectionSecret,
  hasOurKey: boolean,
  context: Context,
): Promise<boolean> {
  if (secret.owner !== 'nobody') return false;
  if (hasOtherEntries(desired, secret)) return true;
  return !(
    hasOurKey ||
    desired.replacesSecret ||
    namesOurRole(desired, secret) ||
    (await holdsEndedKey(desired, secret, context))
  );
}

/** What `tenantry sts` has now. */
interface SeenBacking {
  /** The name of the backing Secret. */
  name: string;
  content: Backing | undefined;
}

/** From where the status says, or else from where it is to be. */
async function readBacking(
  { exchange }: DesiredKey,
  { backingSecret }: KeyStatus,
  { connectionSecrets, inputs }: Context,
): Promise<SeenBacking | undefined> {
  const wanted = exchange && backingNameOf(exchange);
  for (const name of new Set([backingSecret, wanted].filter((one) => one !== undefined))) {
    // The chart takes our right away once that namespace is out of use, so its Secret is as good as gone.
    const secret = await connectionSecrets
      ?.read(name)
      .catch(unless(({ reason }) => name !== wanted && reason === 'KubernetesRefused'));
    if (!secret) continue;
    const content = backingIn(secret.data);
    for (const { secretKey } of [...(content?.server.keys ?? []), ...(content?.earlier?.keys ?? [])])
      inputs.secrets.push(secretKey);
    return { name, content };
  }
  return undefined;
}

/** A crash, a restore or a stray can each leave a key that no status has. */
function searchFor(
  whenKeyless: Search,
  status: KeyStatus,
  { current, backingKeys }: Known,
  { mode, ledger }: Context,
): Search {
  const hasKey = current !== undefined || backingKeys.length > 0;
  const isRestored = hasKey && status.keys === undefined && status.connectionSecret === undefined;
  // One run has no count of keys to find the strays on its own keyrings.
  const isUncounted = mode.isOneRun && whenKeyless === 'thorough';
  if (status.issuing !== undefined || isRestored || isUncounted || ledger?.hasStrayKeys) return 'thorough';
  return current || (hasKey && status.keys) ? 'none' : whenKeyless;
}

function mayHaveToClose({ disabled, onlyNarrows }: DesiredKey, { keys = [] }: KeyStatus): boolean {
  return Boolean(disabled) || Boolean(onlyNarrows) || keys.length > 1;
}

/** `whenKeyless`: how hard to look while the Secret has no key of ours. */
export async function observeKeys(
  desired: DesiredKey,
  status: KeyStatus,
  whenKeyless: Search,
  context: Context,
): Promise<ObservedKeys> {
  const { backend, connectionSecrets, inputs, mode } = context;
  const secret = desired.secret && (await connectionSecrets?.read(desired.secret.name));
  const keys: BroughtKey | undefined = desired.brought ?? keysIn(secret);
  if (keys?.secretKey) inputs.secrets.push(keys.secretKey);
  const current = await (keys && readCurrent(desired, keys, status, context))?.catch((error: unknown) => {
    throw asFailure(error).with({ leavesExposed: mayHaveToClose(desired, status) });
  });
  const isForeign = secret && (await isStrangers(desired, secret, current !== undefined, context));
  // Whatever else cannot be read, the keys that are known must still be narrowed and revoked.
  const read = await readBacking(desired, status, context).catch(asFailure);
  const [backing, unreadBacking] = read instanceof Failure ? [undefined, read] : [read, undefined];

  const known = { current, backingKeys: backing?.content?.server.keys ?? [], at: new Date() };
  const search = searchFor(whenKeyless, status, known, context);
  const { others, hasSharedPolicy, unread } = await observeOthers(desired, status, known, search, context);
  return {
    secret: isForeign ? { ...secret, owner: 'other' } : secret,
    current,
    others,
    backing,
    isBackingUnread: unreadBacking !== undefined,
    unlisted: together([unreadBacking, ...unread]),
    hasSharedPolicy,
    server: backend,
    mostKeys: backend.capabilities.keysAtOnce ?? LIMITS.keysAtOnce,
    mayReplaceLost: !mode.isOneRun || mode.replacesKeys === true,
    at: known.at,
  };
}
