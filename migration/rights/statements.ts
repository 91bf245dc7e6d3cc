// Reading and changing one statement of a policy, in its portable spelling.
import { isAllow, matches, namesAction, type Statement } from '../../access/evaluate.ts';
import { portablePolicy } from '../../s3-documents/policy.ts';
import { defined, isObject, type JsonObject } from '../../schemas/values/json.ts';

export const [GET, GET_VERSION] = ['s3:GetObject', 's3:GetObjectVersion'];
export const [DELETE, DELETE_VERSION] = ['s3:DeleteObject', 's3:DeleteObjectVersion'];
export const [LIST, LIST_VERSIONS] = ['s3:ListBucket', 's3:ListBucketVersions'];

export const statementsIn = (policy: JsonObject): Statement[] => portablePolicy(policy).Statement as Statement[];

/** Like `namesAction`, as MinIO and RustFS read it: GetObjectVersion stands for GetObject too. */
export function names(statement: Statement, action: string): boolean {
  const { Action, NotAction } = statement;
  if (action !== GET || !(NotAction ?? Action)?.includes(GET_VERSION)) return namesAction(statement, action);
  return !NotAction;
}

/** The statement with `action` added or taken out. A pattern that matches an action to be taken out goes as a whole. */
export function naming(statement: Statement, action: string, isNamed: boolean): Statement {
  if (namesAction(statement, action) === isNamed) return statement;
  const field = statement.NotAction ? 'NotAction' : 'Action';
  const list = statement[field] ?? [];
  const isAdded = isNamed === (field === 'Action');
  const rest = list.filter((pattern) => !namesAction({ Action: [pattern] }, action));
  if (!isAdded && field === 'NotAction' && rest.length === 0)
    return defined({ ...statement, NotAction: undefined, Action: ['s3:*'] });
  return { ...statement, [field]: isAdded ? [...list, action] : rest };
}

/** Another statement about the same resources, callers and conditions. */
export function about(statement: Statement, action: string): Statement {
  return defined({ ...statement, Sid: undefined, NotAction: undefined, Action: [action] });
}

export const conditionsOf = ({ Condition }: Statement): Record<string, JsonObject> =>
  isObject(Condition) ? (Condition as Record<string, JsonObject>) : {};

export function onlyIf(statement: Statement, operator: string, key: string, value: string): Statement {
  const conditions = conditionsOf(statement);
  return { ...statement, Condition: { ...conditions, [operator]: { ...conditions[operator], [key]: [value] } } };
}

/** Whether one of `all` surely allows `action` wherever `statement` applies. */
export function isCovered(statement: Statement, action: string, all: Statement[]): boolean {
  const hasItsConditions = ({ Condition }: Statement): boolean =>
    !Condition || JSON.stringify(Condition) === JSON.stringify(statement.Condition);
  const patterns = all
    .filter((one) => isAllow(one) && names(one, action) && hasItsConditions(one))
    .flatMap(({ Resource = [] }) => Resource);
  const isWithin = (arn: string): boolean =>
    patterns.some((pattern) => pattern === arn || (!pattern.includes('?') && matches(pattern, arn)));
  return names(statement, action) || (statement.Resource?.every(isWithin) ?? false);
}
