// The admin server's tools for the owner's terminal and dashboard.
import type { BuiltinTool } from '../../hub/gateway/builtin.ts';
import { auditTools, type AuditDeps } from './audit.ts';
import { chatTools, type ChatDeps } from './chat.ts';
import { invitationTools, type InvitationDeps } from './invitations.ts';
import { loginLinkTool, type LoginLinkDeps } from './login-link.ts';
import { namesTool, type NameDeps } from './names.ts';
import { questionTools, type QuestionDeps } from './questions.ts';
import { queueTools, type QueueDeps } from './queue.ts';
import { requestTools, type RequestDeps } from './requests.ts';
import { serverChangeTools, type ServerChangeDeps } from './server-changes.ts';
import { serverTools, type ServerAdminDeps } from './servers.ts';
import { signInTools, type SignInDeps } from './sign-ins.ts';
import { terminalTools, type TerminalDeps } from './terminal.ts';
import { timingTool, type TimingDeps } from './timing.ts';
import { tokenTools, type TokenDeps } from './tokens.ts';
import { traceTools } from './trace.ts';

export type OperatorDeps = TerminalDeps &
  TokenDeps &
  NameDeps &
  ChatDeps &
  QuestionDeps &
  QueueDeps &
  ServerAdminDeps &
  ServerChangeDeps &
  SignInDeps &
  RequestDeps &
  AuditDeps &
  InvitationDeps &
  TimingDeps &
  LoginLinkDeps;

export function operatorTools(deps: OperatorDeps): BuiltinTool[] {
  return [
    ...terminalTools(deps),
    ...chatTools(deps),
    ...questionTools(deps),
    ...queueTools(deps),
    ...serverTools(deps),
    ...serverChangeTools(deps),
    ...traceTools(deps),
    ...requestTools(deps),
    ...auditTools(deps),
    namesTool(deps),
    loginLinkTool(deps),
    ...tokenTools(deps),
    ...signInTools(deps),
    ...invitationTools(deps),
    timingTool(deps),
  ];
}
