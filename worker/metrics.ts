import { Counter, Gauge, Histogram, type Registry } from 'prom-client';
import type { ItemStatus } from '../schemas/status.ts';
import type { Dispatcher } from './controllers/dispatcher.ts';

export class Metrics {
  readonly reconciles: Counter<'kind' | 'result'>;
  readonly reconcileSeconds: Histogram<'kind'>;
  readonly adminCalls: Counter<'backend' | 'operation' | 'result'>;
  readonly driftRepairs: Counter<'kind'>;
  readonly leader: Gauge;
  readonly shards: Gauge;
  /** Series that are too many for the registry, as text. */
  readonly bulkSources: (() => Promise<Iterable<string>>)[] = [];
  readonly #registers: Registry[];

  constructor(registry: Registry) {
    const registers = (this.#registers = [registry]);
    const counter = <L extends string>(name: string, help: string, ...labelNames: L[]): Counter<L> =>
      new Counter({ name, help, labelNames, registers });
    this.reconciles = counter('tenantry_reconciles_total', 'Reconciles, by how they ended.', 'kind', 'result');
    this.adminCalls = counter(
      'tenantry_admin_calls_total',
      'Calls to storage servers, by how they ended.',
      'backend',
      'operation',
      'result',
    );
    this.driftRepairs = counter('tenantry_drift_repairs_total', 'Changes made on a server that were undone.', 'kind');
    this.reconcileSeconds = new Histogram({
      name: 'tenantry_reconcile_seconds',
      help: 'How long reconciles take.',
      labelNames: ['kind'],
      registers,
    });
    this.leader = new Gauge({ name: 'tenantry_leader', help: '1 on the worker that is reconciling.', registers });
    this.shards = new Gauge({ name: 'tenantry_shards', help: 'How many shards there are to be.', registers });
  }

  async leads(): Promise<boolean> {
    return (await this.leader.get()).values[0]?.value === 1;
  }

  async bulk(): Promise<Iterable<string>> {
    const sources = await Promise.all(this.bulkSources.map((source) => source()));
    return (function* () {
      for (const source of sources) yield* source;
    })();
  }

  /** Adds the gauges that are read from the worker's state at each scrape. */
  observe(dispatcher: Dispatcher): void {
    const { queue } = dispatcher;
    this.gauge('tenantry_queue_depth', 'Objects that wait to be reconciled.', [], (gauge) => gauge.set(queue.depth));
    this.gauge('tenantry_items', 'Resources, by phase.', ['kind', 'phase'], (gauge) => {
      const counts: Record<string, Record<string, number>> = {};
      for (const { kind, status } of dispatcher.objects()) {
        const [phases, phase] = [(counts[kind] ??= {}), (status as ItemStatus | undefined)?.phase ?? 'Pending'];
        phases[phase] = (phases[phase] ?? 0) + 1;
      }
      for (const [kind, phases] of Object.entries(counts))
        for (const [phase, count] of Object.entries(phases)) gauge.set({ kind, phase }, count);
    });
  }

  /** A gauge that is filled at each scrape. */
  gauge(name: string, help: string, labelNames: string[], fill: (gauge: Gauge) => void | Promise<void>): void {
    new Gauge({
      name,
      help,
      labelNames,
      registers: this.#registers,
      collect() {
        this.reset();
        return fill(this);
      },
    });
  }
}
