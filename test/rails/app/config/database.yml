# libpq's variables name the server and the role.
test:
  adapter: postgresql
  database: <%= ENV.fetch('DATABASE') %>
