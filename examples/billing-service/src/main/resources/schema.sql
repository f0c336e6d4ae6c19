create table if not exists invoices (id integer primary key, order_id text not null);
