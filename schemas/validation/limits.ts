const KiB = 1024;
const MiB = 1024 * KiB;

/** Past each of these Tenantry refuses, and names the limit. docs/reference/operations.md lists them. */
export const LIMITS = {
  tenantItems: 2500,
  tenantTiers: 64,
  /** With the status budget below, this keeps a Tenant inside etcd's 1.5 MiB. */
  specBytes: 768 * KiB,
  tenantStatusMessageBytes: 96 * KiB,
  messageCharacters: 600,
  /** One key and those that it replaced, during their overlap. */
  keysAtOnce: 32,
  lifecycleRules: 1000,
  documentBytes: 512 * KiB,
  nesting: 32,
  hookRequestBytes: 32 * MiB,
  /** In one request or reply. Kubernetes objects have one to every 20 bytes or more, so 32 MiB of them stay below it. */
  values: 2_000_000,
  /** Kubernetes stores nothing deeper than 10,000. */
  wireNesting: 12_000,
  /** The rest of an error reply is not read. */
  errorReplyBytes: 32 * KiB,
  replyBytes: 2 * MiB,
  listReplyBytes: 32 * MiB,
  /** A server's export, which is read as it comes. */
  exportBytes: 512 * MiB,
  /** What is kept of an export, counting each distinct text once. */
  keptExportBytes: 64 * MiB,
  exportBuckets: 200_000,
  fileBytes: 8 * MiB,
  /** What the aliases of one YAML file may expand to. */
  expandedYamlBytes: 32 * MiB,
} as const;

export function describeBytes(bytes: number): string {
  return bytes >= MiB ? `${bytes / MiB} MiB` : `${bytes / KiB} KiB`;
}

export function shorten(message: string, length: number = LIMITS.messageCharacters): string {
  return message.length <= length ? message : `${message.slice(0, length - 3).replace(/[\ud800-\udbff]$/, '')}...`;
}
