"use client";

export { DiffView, FileCard, Plan, ToolCall } from "./activity.tsx";
export { Markdown } from "./markdown.tsx";
export { Message, UserMessage } from "./message.tsx";
export { Approval, QuestionForm, Questions } from "./requests.tsx";
export { AgentTrail, Transcript, type TranscriptComponents } from "./transcript.tsx";
