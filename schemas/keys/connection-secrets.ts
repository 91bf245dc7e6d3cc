import type { SecretMetadata } from './secret-metadata.ts';

export interface SecretContents {
  data: Record<string, string>;
  /** Only what came from a spec. */
  metadata?: SecretMetadata;
}

export interface ConnectionSecret extends SecretContents {
  /** `earlier`: written for a deleted resource of the same name. `nobody`: made by hand, or restored. */
  owner: 'us' | 'earlier' | 'nobody' | 'other';
}

/** A name with a slash is that of a backing Secret, in the namespace before it. */
export interface ConnectionSecrets {
  read(name: string): Promise<ConnectionSecret | undefined>;
  write(name: string, data: Record<string, string>, metadata?: SecretMetadata): Promise<void>;
  remove(name: string): Promise<void>;
}
