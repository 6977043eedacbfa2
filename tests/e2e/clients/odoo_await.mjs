// Works through a contact's life with odoo-await, and prints what it saw.
import Odoo from "odoo-await";

const [baseUrl, db, username, password, name, known] = process.argv.slice(2);
const odoo = new Odoo({ baseUrl, db, username, password });

const uid = await odoo.connect();
const [browsed] = await odoo.read("res.partner", Number(known));
const id = await odoo.create("res.partner", { name });
await odoo.update("res.partner", id, { city: "Ghent" });
const [{ city }] = await odoo.searchRead("res.partner", { name });
await odoo.delete("res.partner", id);
const left = await odoo.search("res.partner", { name });
const refusal = await odoo.search("res.partner", [["email", "ilike", "@"]]).catch((error) => error);

console.log(JSON.stringify({ uid, browsed, city, left, code: refusal.faultCode, message: refusal.faultString }));
