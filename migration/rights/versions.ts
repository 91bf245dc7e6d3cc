// MinIO lets a right to read, list or delete reach old versions. Other servers have actions of their own for those.
// Each statement is respelt by itself, so that policies still add up as they did.
import { isAllow, type Statement } from '../../access/evaluate.ts';
import { defined } from '../../schemas/values/json.ts';
import { DELETE, DELETE_VERSION, GET, GET_VERSION, LIST, LIST_VERSIONS } from './statements.ts';
import { about, conditionsOf, isCovered, names, naming, onlyIf } from './statements.ts';

const VERSION_ID = 's3:versionid';

export interface Respelling {
  /** It is a bucket's policy, as it counts for unsigned requests. */
  isAnonymous: boolean;
  /** For each key that has the policy, all the statements that it has. */
  holders: Statement[][];
  /** Called with what cannot be the same at the destination. */
  lose: (what: string) => void;
}

type Step = (statement: Statement, respelling: Respelling) => Statement[];

const isAboutVersionId = (key: string): boolean => key.toLowerCase() === VERSION_ID;

/** Where a request names no version, MinIO has an empty id and other servers have none. */
const versionConditions =
  (toMinio: boolean): Step =>
  (statement, { lose }) => {
    const all = Object.entries(conditionsOf(statement));
    const found = all.flatMap(([operator, keys]) =>
      Object.entries(keys).flatMap(([key, values]) => (isAboutVersionId(key) ? `${operator} ${String(values)}` : [])),
    );
    if (found.length === 0) return [statement];
    const others = all
      .map(([operator, keys]) => [operator, Object.entries(keys).filter(([key]) => !isAboutVersionId(key))] as const)
      .flatMap(([operator, keys]) => (keys.length > 0 ? [[operator, Object.fromEntries(keys)] as const] : []));
    const plain = defined({ ...statement, Condition: others.length > 0 ? Object.fromEntries(others) : undefined });
    const forms = { newest: ['StringEquals ', 'Null true'], old: ['StringNotEquals ', 'Null false'] };
    const isOnlyReading = statement.Action?.every((action) => [GET, GET_VERSION].includes(action));
    const [isNewest, isOld] = [forms.newest, forms.old].map(
      (form) => isOnlyReading && found.join() === form[Number(toMinio)],
    );
    if (isNewest) return [about(plain, GET)].map((one) => (toMinio ? one : onlyIf(one, 'Null', VERSION_ID, 'true')));
    if (isOld && !toMinio) return [onlyIf(about(plain, GET), 'Null', VERSION_ID, 'false')];
    if (isOld)
      return names(statement, GET_VERSION)
        ? [onlyIf(about(plain, GET_VERSION), 'StringNotEquals', VERSION_ID, '')]
        : [];
    lose(`its condition on ${VERSION_ID}`);
    return isAllow(statement) ? [] : [plain];
  };

const readingFromMinio: Step = (statement) => {
  const reads = names(statement, GET);
  return [naming(naming(statement, GET_VERSION, reads), GET, reads)];
};

/** MinIO asks about deleting a version only to see whether a key is denied it. */
const deletingFromMinio: Step = (statement, { isAnonymous }) => {
  const isKept = !isAllow(statement) && !isAnonymous && names(statement, DELETE_VERSION);
  return [naming(statement, DELETE_VERSION, isKept || names(statement, DELETE))];
};

/** On MinIO, a key may list versions by either action, and only a denial of both stops it. */
const listingFromMinio: Step = (statement, { isAnonymous, lose }) => {
  const [lists, listsVersions] = [names(statement, LIST), names(statement, LIST_VERSIONS)];
  if (isAnonymous) return [statement];
  if (!isAllow(statement) && lists !== listsVersions)
    lose('listing versions, which only one of its two denials stopped');
  return [lists ? naming(statement, LIST_VERSIONS, true) : statement];
};

const readingToMinio: Step = (statement) => {
  const [newest, old] = [names(statement, GET), names(statement, GET_VERSION)];
  if (newest === old) return [statement];
  const apart = onlyIf(about(statement, GET), newest ? 'StringEquals' : 'StringNotEquals', VERSION_ID, '');
  return [naming(statement, GET, false), apart];
};

/** A request that deletes many objects meets no condition on the version, so only a denial holds it back. */
const deletingToMinio: Step = (statement, { isAnonymous, holders, lose }) => {
  const [deletes, erases] = [names(statement, DELETE), names(statement, DELETE_VERSION)];
  const mayErase = holders.some((all) => all.some((one) => isAllow(one) && names(one, DELETE_VERSION)));
  if (deletes === erases) return [statement];
  if (!isAllow(statement)) {
    if (deletes && mayErase) lose('deleting versions, where it denies deleting');
    if (erases && isAnonymous) lose('deleting, since MinIO cannot deny anyone without a key only the versions');
    return [erases && isAnonymous ? naming(statement, DELETE, true) : statement];
  }
  if (holders.length > 0 && holders.every((all) => isCovered(statement, deletes ? DELETE_VERSION : DELETE, all)))
    return [statement];
  if (erases) lose('deleting versions, which on MinIO needs the right to delete');
  if (erases) return [statement];
  if (isAnonymous) lose('deleting, which on MinIO would let anyone erase versions');
  if (isAnonymous) return [naming(statement, DELETE, false)];
  if (mayErase) lose('deleting versions, which another statement allows to some of those who have it');
  return [statement, { ...about(statement, DELETE_VERSION), Effect: 'Deny' }];
};

/** What MinIO gives with a right, whatever a policy says. */
const gainsOnMinio: Step = (statement, { isAnonymous, holders, lose }) => {
  const isKeptFrom = (action: string): boolean =>
    holders.some((all) => !isCovered(statement, action, all) || all.some((one) => !isAllow(one) && names(one, action)));
  if (isAnonymous || !isAllow(statement)) return [statement];
  if (names(statement, LIST) && isKeptFrom(LIST_VERSIONS))
    lose('hiding the list of old versions: MinIO shows it to any key that may list');
  if (names(statement, DELETE) && isKeptFrom(DELETE_VERSION))
    lose("keeping old versions from MinIO's forced delete, in buckets without object lock");
  return [statement];
};

const FROM_MINIO = [versionConditions(false), readingFromMinio, deletingFromMinio, listingFromMinio];
const TO_MINIO = [versionConditions(true), gainsOnMinio, deletingToMinio, readingToMinio];

export function respelt(statements: Statement[], toMinio: boolean, respelling: Respelling): Statement[] {
  let all = statements;
  for (const step of toMinio ? TO_MINIO : FROM_MINIO)
    all = all.flatMap((statement) => step(statement, respelling)).filter(({ Action }) => Action?.length !== 0);
  return all;
}
