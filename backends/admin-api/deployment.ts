import { SharedRead } from '../../concurrency/shared-read.ts';
import { element, elements, textOf } from '../../s3-documents/xml.ts';
import { isObject, type JsonObject } from '../../schemas/values/json.ts';
import type { AdminApi } from './client.ts';

/** What a server says of itself. It is empty, and has no id, if the root key may not ask. */
export interface Deployment {
  id: string | undefined;
  /** The versions of all its servers that answer. */
  versions: string[];
  servers: number;
  usesLdap: boolean;
}

const REUSE_MS = 60_000;

/** RustFS wraps the reply in another object, and MinIO does not. */
const unwrapped = (reply: JsonObject): JsonObject => ('deploymentID' in reply ? reply : element(reply, 'info'));

export function deploymentOf(admin: AdminApi): SharedRead<Deployment> {
  const options = { absent: ['AccessDenied'], isList: true };
  const hasId = (reply: unknown): boolean => isObject(reply) && textOf(unwrapped(reply), 'deploymentID') !== '';
  return new SharedRead(async () => {
    const info = unwrapped((await admin.get('identify deployment', ['info'], options, hasId)) ?? {});
    const versions = elements(info, 'servers').map((server) => textOf(server, 'version'));
    return {
      id: textOf(info, 'deploymentID') || undefined,
      versions: [...new Set(versions)].filter(Boolean).sort(),
      servers: versions.length,
      usesLdap: /^(online|offline)$/.test(textOf(element(element(info, 'services'), 'ldap'), 'status')),
    };
  }, REUSE_MS);
}

/** The day in a version such as `RELEASE.2025-01-20T14-49-07Z`. A build from source may name none. */
export const releaseDayOf = (version: string): string | undefined => /\d{4}-\d\d-\d\d/.exec(version)?.[0];

export const releaseDaysOf = (versions: string[]): string[] => versions.flatMap((one) => releaseDayOf(one) ?? []);
