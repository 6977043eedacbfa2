// Runs the calls given on standard input with the official TypeScript client, and prints what came back.
import { text } from "node:stream/consumers";
import { Client, SSEClientTransport, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

// The client needs this, and Debian 12's Node 18 lacks it.
Array.prototype.toReversed ??= function () {
  return [...this].reverse();
};

const { server, url, headers, mode, calls, resources } = JSON.parse(await text(process.stdin));

function transport() {
  if (server) {
    return new StdioClientTransport(server);
  }
  const Http = url.endsWith("/sse") ? SSEClientTransport : StreamableHTTPClientTransport;
  return new Http(new URL(url), { requestInit: { headers } });
}

const seen = { questions: 0, calls: [], resources: [], prompts: [] };
const options = { capabilities: { elicitation: {} }, versionNegotiation: { mode } };
const client = new Client({ name: "tour", version: "1" }, options);
client.setRequestHandler("elicitation/create", () => {
  seen.questions += 1;
  return { action: "accept", content: { confirm: true } };
});
await client.connect(transport());

// Once it has the list, the client checks each result against the tool's output schema.
seen.tools = (await client.listTools()).tools.map((tool) => tool.name);
for (const [name, given] of calls) {
  seen.calls.push((await client.callTool({ name, arguments: given })).structuredContent);
}
for (const uri of resources) {
  seen.resources.push(JSON.parse((await client.readResource({ uri })).contents[0].text));
}
for (const { name } of (await client.listPrompts()).prompts) {
  seen.prompts.push((await client.getPrompt({ name })).messages[0].content.text);
}
await client.close();
console.log(JSON.stringify(seen));
