import { objectKey, type KubeObject, idOf } from '../../schemas/resource.ts';
import type { ConnectionSecret, ConnectionSecrets, SecretContents } from '../../schemas/keys/connection-secrets.ts';

export type SecretReader = (item: KubeObject, name: string) => Promise<ConnectionSecret | undefined>;

/** Generated Secrets, with writes kept in memory. */
export class RehearsedSecrets {
  readonly #read: SecretReader;
  readonly #written = new Map<string, (SecretContents & { by: string }) | undefined>();

  constructor(read: SecretReader = () => Promise.resolve(undefined)) {
    this.#read = read;
  }

  /** The values that a Secret was given, if it was written. */
  writtenTo(key: string): Record<string, string> | undefined {
    return this.#written.get(key)?.data;
  }

  of(item: KubeObject): ConnectionSecrets {
    const by = idOf(item);
    const keyFor = (name: string): string => objectKey(item.metadata.namespace, name);
    return {
      read: async (name) => {
        if (!this.#written.has(keyFor(name))) return this.#read(item, name);
        const secret = this.#written.get(keyFor(name));
        return secret && { owner: secret.by === by ? 'us' : 'other', data: secret.data, metadata: secret.metadata };
      },
      write: (name, data, metadata) => Promise.resolve(void this.#written.set(keyFor(name), { by, data, metadata })),
      remove: (name) => Promise.resolve(void this.#written.set(keyFor(name), undefined)),
    };
  }
}
