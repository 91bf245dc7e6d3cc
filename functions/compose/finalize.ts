import { CLOSING_ANNOTATION, isPaused } from '../../schemas/resource.ts';
import { annotateStore, inOrder, isStore, keep } from './children.ts';
import type { Desired, Observed } from './observed.ts';
import { withoutPause } from './pause.ts';
import { itemName } from './provisioning.ts';
import { departure } from './readiness.ts';
import { Report } from './report.ts';
import { resumed } from './servers/stages.ts';
import { pending } from './verdicts.ts';
import { isItem } from '../../schemas/kinds/items.ts';

/** Takes a deleted Tenant apart: the items, then the store that they need, then the servers behind it. */
export function finalize({ tenant, children }: Observed, now: Date): Desired & { finalized: boolean } {
  const existing = inOrder(children);
  const items = existing.filter(isItem);
  const servers = existing.filter((object) => !isItem(object) && !isStore(object));
  const stores = existing.filter(isStore);

  const report = new Report();
  for (const item of items) report.addItem(item.kind, itemName(item), departure(item), item);
  const kept = isPaused(tenant) ? keep(stores) : withoutPause(keep(stores));
  const remaining =
    items.length > 0
      ? [...resumed(keep(servers)), ...annotateStore(kept, CLOSING_ANNOTATION)]
      : keep(stores.length > 0 ? servers : []);
  const state = pending(
    'Deleting',
    `deleting: ${items.length} items and ${existing.length - items.length} other children remain`,
  );
  return { ...report.respond(tenant, remaining, now, state), finalized: existing.length === 0 };
}
