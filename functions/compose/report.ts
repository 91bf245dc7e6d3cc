import { descriptorOf, type ItemList } from '../../schemas/kinds/items.ts';
import type { Descriptor } from '../../schemas/kinds/descriptor.ts';
import { defined } from '../../schemas/values/json.ts';
import { LIMITS, shorten } from '../../schemas/validation/limits.ts';
import type { PoolReport } from '../../schemas/tenant/pool-report.ts';
import type { KubeObject } from '../../schemas/resource.ts';
import { condition, summarize, verdict, type Condition, type ItemStatus, type Verdict } from '../../schemas/status.ts';
import type { ItemReport, Tenant, TenantStatus } from '../../schemas/tenant/tenant.ts';
import type { Desired } from './observed.ts';

const NAMED_IN_MESSAGE = 3;
const PENDING_RESYNC_SECONDS = 10;
const SETTLED_RESYNC_SECONDS = 60;

interface Concern extends Verdict {
  subject: string;
}

function detailsOf(
  shown: NonNullable<Descriptor['shown']>,
  state: Verdict,
  observed: KubeObject | undefined,
): Partial<ItemReport> {
  const status = (observed?.status ?? {}) as ItemStatus & Record<string, unknown>;
  const conditions = shown.conditions.map((type): Condition => {
    const isBehind = state.reason === 'Progressing' && shown.perishable.includes(type);
    const found = isBehind ? undefined : status.conditions?.find((entry) => entry.type === type);
    return { type, status: found?.status ?? 'Unknown', reason: found?.reason ?? state.reason };
  });
  return defined({
    conditions: [condition('Ready', state.phase === 'Ready', state.reason), ...conditions],
    ...Object.fromEntries(shown.fields.map((field) => [field, status[field]])),
  });
}

function describe(phase: string, concerns: Concern[]): string {
  const named = concerns
    .slice(0, NAMED_IN_MESSAGE)
    .map(({ subject, message }) => `${subject}: ${shorten(message, 400)}`);
  const more = concerns.length > named.length ? `; and ${concerns.length - named.length} more` : '';
  return `${phase}: ${named.join('; ')}${more}`;
}

/** Collects the state of a Tenant's parts into its status. */
export class Report {
  pools: PoolReport[] | undefined;
  readonly conditions: Condition[] = [];
  readonly #pending: Concern[] = [];
  readonly #failed: Concern[] = [];
  readonly #provisioning: Partial<Record<ItemList, ItemReport[]>> = {};
  #messageBudget = LIMITS.tenantStatusMessageBytes;

  add(subject: string, state: Verdict): void {
    if (state.phase !== 'Ready') (state.phase === 'Pending' ? this.#pending : this.#failed).push({ subject, ...state });
  }

  addItem(kind: string, name: string, state: Verdict, observed: KubeObject | undefined): void {
    const entry: ItemReport = { name, phase: state.phase, reason: state.reason };
    if (state.reason !== 'Reconciled') {
      this.add(`${kind.toLowerCase()} ${name}`, state);
      this.#messageBudget -= Buffer.byteLength(state.message);
      if (this.#messageBudget >= 0) entry.message = state.message;
    }
    const { shown, list } = descriptorOf({ kind });
    if (shown) Object.assign(entry, detailsOf(shown, state, observed));
    (this.#provisioning[list] ??= []).push(entry);
  }

  #overall(): Verdict {
    const first = this.#pending[0] ?? this.#failed[0];
    if (!first) return verdict('Ready', 'Reconciled', 'everything matches the spec');
    const parts = [
      ...(this.#pending.length ? [describe('Pending', this.#pending)] : []),
      ...(this.#failed.length ? [describe('Failed', this.#failed)] : []),
    ];
    // The rest of a child's cause is about the child's own spec.
    const { missing } = first.cause ?? {};
    return {
      phase: first.phase,
      reason: first.reason,
      message: parts.join('. '),
      cause: missing ? { missing } : undefined,
    };
  }

  respond(tenant: Tenant, children: KubeObject[], now: Date, overall: Verdict = this.#overall()): Desired {
    const status: TenantStatus = summarize(
      overall,
      this.conditions,
      tenant.status?.conditions,
      tenant.metadata.generation ?? 0,
      now,
    );
    if (this.pools) status.pools = this.pools;
    status.provisioning = this.#provisioning;
    return {
      children,
      status,
      resyncAfterSeconds: overall.phase === 'Pending' ? PENDING_RESYNC_SECONDS : SETTLED_RESYNC_SECONDS,
    };
  }
}
