import { accessReport, findingsReport, type AuditOptions } from '../../audit/reports.ts';
import { UserError } from '../../failures/user-error.ts';
import { readDeclarations, type DeclarationOptions } from '../../offline/declarations.ts';
import { printable } from '../../text/terminal.ts';
import { showAccess, showFindings, type Format } from '../output/audit-formats.ts';

type Options = AuditOptions & DeclarationOptions & { output: Format };

function end(errors: string[], text: string | false, hasFindings = false): void {
  for (const error of errors) console.error(printable(error));
  if (text) console.log(text);
  process.exitCode = errors.length > 0 ? 1 : hasFindings ? 2 : 0;
}

export async function run(options: Options, paths: string[]): Promise<void> {
  const { bucket, accept, output } = options;
  if (bucket && accept !== undefined)
    throw new UserError('--accept is for findings, and --bucket has none: remove one');
  if (accept === '-' && paths.includes('-'))
    throw new UserError('standard input can be read once: pass the other as a file');
  const declarations = await readDeclarations(paths, options);
  if (bucket) {
    const report = await accessReport(bucket, declarations, options);
    return end(report.errors, (report.access.length > 0 || output === 'json') && showAccess(report, output));
  }
  const { report, hasReadAny } = await findingsReport(declarations, options);
  end(report.errors, (hasReadAny || output !== 'text') && showFindings(report, output), report.findings.length > 0);
}
