-- The example's order database. `make run` turns it into orders.db.
CREATE TABLE orders (number TEXT PRIMARY KEY, supplier TEXT, part TEXT, lot INTEGER, quantity INTEGER, delivered DATE);
INSERT INTO orders VALUES
    ('PO-20817', 'Orvane Castings', 'Pump housing PH-40', 4468, 200, '2026-02-09'),
    ('PO-20852', 'Orvane Castings', 'Pump housing PH-40', 4471, 240, '2026-03-16'),
    ('PO-20860', 'Quillmere Seals', 'Shaft seal SS-12', 9035, 1500, '2026-03-18'),
    ('PO-20874', 'Teskfield Fasteners', 'Flange bolt M12', 7702, 8000, '2026-03-24');
