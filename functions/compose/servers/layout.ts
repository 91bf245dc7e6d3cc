import { type KubeObject, namespaceOf, MANAGED_BY_US } from '../../../schemas/resource.ts';
import { child } from '../children.ts';
import { POOL_LABEL, SERVER_LABEL } from '../../../schemas/tenant/server-labels.ts';
import type { Pool } from '../../../schemas/tenant/servers.ts';
import type { Tenant } from '../../../schemas/tenant/tenant.ts';
import type { ComposeOptions } from '../observed.ts';
import { INSTANCE_LABEL } from '../../../schemas/pruning.ts';

export const S3_PORT = 9000;
export const CONSOLE_PORT = 9001;

/** Names, labels and paths. They equal the RustFS operator's, so that its volumes are picked up. */
export class Layout {
  readonly tenant: Tenant;
  /** The pools in service. */
  readonly pools: Pool[];
  /** The names of the pools that were decommissioned. */
  readonly retired: string[];
  readonly #domain: string;

  constructor(tenant: Tenant, { clusterDomain = 'cluster.local' }: ComposeOptions, retired: string[] = []) {
    this.tenant = tenant;
    this.pools = (tenant.spec.pools ?? []).filter(({ name }) => !retired.includes(name));
    this.retired = retired;
    this.#domain = clusterDomain;
  }

  /** The name of a Service, of the ServiceAccount, or of a pool's StatefulSet. */
  name(suffix: string): string {
    return `${this.tenant.metadata.name}-${suffix}`;
  }

  shortHost(service: 'io' | 'hl'): string {
    return `${this.name(service)}.${namespaceOf(this.tenant)}.svc`;
  }

  host(service: 'io' | 'hl'): string {
    return `${this.shortHost(service)}.${this.#domain}`;
  }

  podHosts(): string[] {
    return this.pools.flatMap((pool) =>
      Array.from({ length: pool.servers }, (_, index) => `${this.name(pool.name)}-${index}.${this.host('hl')}`),
    );
  }

  selector(pool?: Pool): Record<string, string> {
    return { [SERVER_LABEL]: this.tenant.metadata.name, ...(pool && { [POOL_LABEL]: pool.name }) };
  }

  labels(pool?: Pool): Record<string, string> {
    return {
      'app.kubernetes.io/name': 'rustfs',
      [INSTANCE_LABEL]: this.tenant.metadata.name,
      ...MANAGED_BY_US,
      ...(pool && { 'app.kubernetes.io/component': 'storage' }),
      ...this.selector(pool),
    };
  }

  /** A child of the Tenant, with the labels of its servers or of one pool. */
  child(kind: string, name: string, spec: unknown, pool?: Pool): KubeObject {
    return child(this.tenant, kind, name, spec, this.labels(pool));
  }

  /** A volume claim has no owner, so it must bear no label that a tool prunes by. */
  claimLabels(pool: Pool): Record<string, string> {
    const { [INSTANCE_LABEL]: _prunedBy, ...others } = this.labels(pool);
    return others;
  }

  volumePath(pool: Pool, index: number | string): string {
    return `${(pool.persistence.path ?? this.tenant.spec.mountPath ?? '/data').replace(/\/+$/, '')}/rustfs${index}`;
  }

  /**
   * Where event targets keep their queues. RustFS takes only a folder that exists, and would list any but its own on a
   * data volume as a bucket. Undefined if the pools' first volumes differ, since a target has one folder for all.
   */
  queueFolder(): string | undefined {
    const [path, another] = new Set(this.pools.map((pool) => this.volumePath(pool, 0)));
    return path && !another ? `${path}/.rustfs.sys` : undefined;
  }

  fieldOf(pool: Pool): string {
    return `spec.pools[${this.tenant.spec.pools?.indexOf(pool)}]`;
  }

  /** The name of the pool that an entry of RUSTFS_VOLUMES is for. A lone drive's entry names none. */
  poolIn(entry: string): string | undefined {
    const set = /^https?:\/\/([^{]+)-\{/.exec(entry)?.[1];
    return set?.startsWith(this.name('')) ? set.slice(this.name('').length) : undefined;
  }

  /** The entries of RUSTFS_VOLUMES, one for each pool. */
  volumes(): string[] {
    const { tls } = this.tenant.spec;
    const scheme = tls?.enableInternodeHttps && (tls.mode ?? 'disabled') !== 'disabled' ? 'https' : 'http';
    return this.pools.map((pool) => {
      const { volumesPerServer } = pool.persistence;
      if (this.pools.length === 1 && pool.servers === 1 && volumesPerServer === 1) return this.volumePath(pool, 0);
      const hosts = `${this.name(pool.name)}-{0...${pool.servers - 1}}.${this.host('hl')}`;
      return `${scheme}://${hosts}:${S3_PORT}${this.volumePath(pool, `{0...${volumesPerServer - 1}}`)}`;
    });
  }
}
