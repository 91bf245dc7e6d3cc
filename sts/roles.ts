import type { Logger } from 'pino';
import type { AccessKey } from '../schemas/kinds/access-key/access-key.ts';
import { isLeaving, objectKey, recode } from '../schemas/resource.ts';
import { BACKING_LABEL, backingIn, type Backing, type BackingServer, type Role } from '../schemas/keys/sts.ts';
import { CORE, ours } from '../kube/api.ts';
import type { KubeClient } from '../kube/client.ts';
import { Informer } from '../kube/informer.ts';
import { StsError } from './protocol.ts';
import type { Caller } from './review.ts';

export interface Grantee extends Pick<Backing, 'server' | 'sessionSeconds' | 'rotation'> {
  /** The AccessKey's name. */
  name: string;
}

const termOf = (namespace: string | undefined, keyring: string): string => objectKey(namespace, keyring);

/** The same for every cause, so that it does not tell what exists. */
function denied(why: string): StsError {
  const message =
    'not allowed: the ServiceAccount must be in the serviceAccounts of a Ready AccessKey in its namespace, which has this role';
  return new StsError('AccessDenied', message, why);
}

/** Who may have which keys. It goes by the live AccessKey, so an edit counts while the worker is down. */
export class Roles {
  readonly #namespace: string;
  readonly #secrets: Informer;
  readonly #accessKeys: Informer<AccessKey>;

  /** `namespace` has the backing Secrets. `watched` has the AccessKeys, and is empty for all namespaces. */
  constructor(client: KubeClient, namespace: string, watched: string[], log: Logger) {
    this.#namespace = namespace;
    this.#secrets = new Informer(client, CORE.Secret, { namespaces: [namespace], labelSelector: BACKING_LABEL }, log);
    const termsOf = ({ metadata, status }: AccessKey): string[] =>
      status?.keyring ? [termOf(metadata.namespace, status.keyring)] : [];
    const keeps = ({ spec, status }: AccessKey): boolean =>
      (spec.serviceAccounts ?? status?.backingSecret) !== undefined;
    this.#accessKeys = new Informer<AccessKey>(client, ours('AccessKey'), { namespaces: watched, termsOf, keeps }, log);
  }

  async start(signal: AbortSignal): Promise<void> {
    await Promise.all([this.#secrets.start(signal), this.#accessKeys.start(signal)]);
  }

  /** The servers that are asked for a key at each request. */
  servers(): BackingServer[] {
    return [...this.#secrets.cache.all()].flatMap((secret) => {
      const { server } = backingIn(recode(secret.data ?? {}, 'base64', 'utf8')) ?? {};
      return server?.keys.some(({ expiresAt }) => !expiresAt) ? server : [];
    });
  }

  /** Throws unless the caller may have the role. */
  granteeOf({ account, namespace, keyring }: Role, caller: Caller): Grantee {
    if (namespace !== caller.namespace) throw denied('the role is of another namespace');
    const secret = this.#secrets.cache.get(objectKey(this.#namespace, keyring));
    const backing = backingIn(secret && recode(secret.data ?? {}, 'base64', 'utf8'));
    const accessKey = backing?.namespace === namespace ? this.#accessKeyOf(backing, keyring) : undefined;
    if (!backing || !accessKey) throw denied('no AccessKey has the role');
    const { metadata, spec } = accessKey;
    if (spec.disabled) throw denied(`AccessKey ${metadata.name} is disabled`);
    // Both lists count: a ServiceAccount that was removed is out at once, and one that was added waits for the worker.
    // An AccessKey that no longer has the field has gone back to a stored key, and serves its pods for the overlap.
    const lists = [backing.serviceAccounts, spec.serviceAccounts ?? backing.serviceAccounts];
    if (!lists.every((list) => list.includes(caller.serviceAccount)))
      throw denied(`AccessKey ${metadata.name} does not list it`);
    const { server, earlier, sessionSeconds, rotation } = backing;
    if (earlier?.account !== account) return { name: metadata.name, server, sessionSeconds, rotation };
    if (!earlier.serviceAccounts.includes(caller.serviceAccount) || Date.parse(earlier.endsAt) <= Date.now())
      throw denied(`the role is of the server that AccessKey ${metadata.name} has left: restart the pod`);
    return { name: metadata.name, server: earlier, sessionSeconds };
  }

  /** Looks by keyring and by name, since after a handover the name differs, and after a restore there is no status. */
  #accessKeyOf({ namespace, name }: Backing, keyring: string): AccessKey | undefined {
    const { cache } = this.#accessKeys;
    const named = cache.get(objectKey(namespace, name));
    return [...cache.find(termOf(namespace, keyring)), ...(named && !named.status?.keyring ? [named] : [])].find(
      (one) => !isLeaving(one),
    );
  }
}
