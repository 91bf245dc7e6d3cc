import { createScanner, printParseErrorCode, visit } from 'jsonc-parser';
import { describeBytes, LIMITS } from '../schemas/validation/limits.ts';
import { permanent, type Failure } from '../failures/failure.ts';

export function checkDocumentSize(text: string, source: string): void {
  if (Buffer.byteLength(text) > LIMITS.documentBytes) {
    throw permanent('LimitExceeded', `${source} is larger than the limit of ${describeBytes(LIMITS.documentBytes)}`);
  }
}

const [OPEN_BRACE, CLOSE_BRACKET, END] = [1, 4, 17];

/** Counts tokens first, because the parser recurses. */
function checkNesting(text: string, source: string): void {
  const scanner = createScanner(text, true);
  for (let depth = 0, token: number = scanner.scan(); token !== END; token = scanner.scan()) {
    if (token >= OPEN_BRACE && token <= CLOSE_BRACKET) depth += token % 2 === 1 ? 1 : -1;
    if (depth > LIMITS.nesting)
      throw permanent('LimitExceeded', `${source} nests deeper than the limit of ${LIMITS.nesting} levels`);
  }
}

/** Parses JSON that a person wrote. Errors give the position, and never quote the text. */
export function parseJsonText(text: string, source: string): unknown {
  checkDocumentSize(text, source);
  checkNesting(text, source);
  const invalid = (line: number, column: number, what: string): Failure =>
    permanent('InvalidDocument', `${source} is not valid JSON at line ${line + 1}, column ${column + 1}: ${what}`);
  const seen: Set<string>[] = [];
  visit(
    text,
    {
      onObjectBegin: () => void seen.push(new Set()),
      onObjectEnd: () => void seen.pop(),
      onObjectProperty(name, _offset, _length, line, column) {
        // JSON.parse would keep the last one, and silently lose the first.
        if (seen.at(-1)?.has(name)) throw invalid(line, column, 'this field appears twice');
        seen.at(-1)?.add(name);
      },
      onError(code, _offset, _length, line, column) {
        const words = printParseErrorCode(code).replace(/\B([A-Z])/g, ' $1');
        throw invalid(line, column, words.toLowerCase());
      },
    },
    { disallowComments: true },
  );
  return JSON.parse(text);
}
