import type { Capabilities } from '../../backends/contract/capabilities.ts';
import { namesAction, type Statement } from '../../access/evaluate.ts';
import { defined } from '../../schemas/values/json.ts';

export interface Servers {
  source: Capabilities;
  destination: Capabilities;
}

function namesAtDestination(action: string, { source, destination }: Servers): string[] {
  if (!action.startsWith('s3:') || action === 's3:*' || source.s3Actions === destination.s3Actions) return [action];
  if (source.s3Actions) return [source.s3Actions.get(action) ?? []].flat();
  const isMeant = ([own, usual]: [string, string | undefined]): boolean =>
    own === action || (usual !== undefined && namesAction({ Action: [action] }, usual));
  return [...(destination.s3Actions ?? [])].filter(isMeant).map(([own]) => own);
}

const isOnlyForSts = ({ Effect, Action }: Statement): boolean =>
  Effect === 'Allow' && Action?.every((action) => action.startsWith('sts:')) === true;

/** With each action as the destination spells it. An action that the destination lacks is dropped, since it has no such request. */
export function inActionsOf(statements: Statement[], servers: Servers): Statement[] {
  return statements.flatMap((statement) => {
    // MinIO lets any key assume a role, and takes no statement about that.
    if (servers.destination.rightsCoverVersions && servers.source.s3Actions && isOnlyForSts(statement)) return [];
    const field = statement.NotAction ? 'NotAction' : 'Action';
    const actions = [...new Set(statement[field]?.flatMap((action) => namesAtDestination(action, servers)))];
    if (actions.length > 0) return { ...statement, [field]: actions };
    return field === 'Action' ? [] : defined({ ...statement, NotAction: undefined, Action: ['s3:*'] });
  });
}
